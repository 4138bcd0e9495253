"""A toy router, and shorthand for putting it on trial. Its advice is mandatory, to need no embedder."""

from core.gate.local_trials import LocalServer
from core.trials import casesets, opening, store
from core.trials.cases import Case
from core.trials.plans import Plan
from tests.experiences import write
from vetloop_sdk import Offline, Run, Trial

RIGHT = "Send refunds to billing."
WRONG = "Send parcels to billing."


def tickets(refunds=7, parcels=7):
    return [Case(task=f"Refund {n} 退款", expected="billing") for n in range(refunds)] + [
        Case(task=f"Parcel {n}", expected="delivery", part="success") for n in range(parcels)
    ]


def route(case):
    with Run(Offline(), case.task) as run:
        choose_queue(run)


def choose_queue(run):
    """Everything goes to delivery, unless guidance says otherwise."""
    run.model = "simulated-router"
    told = f"Send {run.task.text.split()[0].lower()}s to billing" in run.guidance().system_prompt()
    run.output = "billing" if told else "delivery"


def advise(access, advice=RIGHT, evidence=(), **fields):
    return write(access, evidence, advice=advice, mandatory=True, **fields)


def save(access, cases=None, name="tickets", **options):
    with access.write() as ctx:
        return casesets.save(ctx, name, tickets() if cases is None else cases, **options)


def start(access, *revisions, cases="tickets", **plan):
    with access.write() as ctx:
        opened = opening.open_trial(ctx, Plan(cases=cases, revisions=[one.id for one in revisions], **plan))
    return Trial(LocalServer(access), opened.id)


def read(access, trial):
    with access.read() as ctx:
        return store.get_trial(ctx, trial.id)


def try_out(access, *revisions, agent=route, **plan):
    trial = start(access, *revisions, **plan)
    trial.run(agent)
    return read(access, trial)
