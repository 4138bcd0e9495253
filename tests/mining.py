"""Failed runs to mine, and a scripted model that reads them."""

import re
from datetime import date, timedelta

from core.mining import groups
from core.proposals.store import evidence_of, get_proposal

WHEN = "The task asks for the number of valid orders."
PAID_ONLY = "Valid orders are paid orders, so filter on status = 'paid' before counting."
MISCOUNT = "Counts unpaid orders"
QUESTIONS = [
    "How many valid orders did we have {}?",
    "Count the valid orders {}.",
    "Number of valid orders {}?",
]


def asked_for(request):
    """Which of mining's questions this is, by a field that only its answer has."""
    fields = request.body["response_format"]["json_schema"]["schema"]["properties"]
    if "remedies" in fields:
        return "revision" if "THE REMEDIES ON TRIAL" in request.text else "remedies"
    return next(name for name in ("mistake", "causes", "relation", "title", "advice") if name in fields)


def questions(endpoint, kind):
    return [one.text for one in endpoint.requests if "tools" not in one.body and asked_for(one) == kind]


def mining_model(
    advice=PAID_ONLY,
    *,
    cause="It counted unpaid orders too.",
    fault="agent",
    step=2,
    relation="duplicate",
    revised=(),
    **draft,
):
    """A reply to each of mining's questions.

    A run that has a step called `slip` made the mistake which that step puts out, and others miscounted.
    Each mistake is one cause. `advice` may be a dict by cause, and `revised` maps old advice to new.
    """
    draft = {"form": "similar tasks", "when": WHEN, "replaces": "", "limits": "", "recheck_when": ""} | draft

    def post_mortem(text):
        slip = re.search(r"\[Step \d+\] tool slip: .*?-> (.*)", text)
        mistake = slip[1] if slip else MISCOUNT
        blamed = "tool" if "Connection refused" in text.partition("A LIKE RUN")[0] else fault
        said = {"reasoning": "I traced it.", "step": step, "cause": cause, "fault": blamed}
        return said | {
            "mistake": "A tool is down" if blamed != fault else mistake,
            "should_have": "Count the paid.",
        }

    def causes(text):
        known = {title: int(number) for number, title in re.findall(r"Known cause (\d+)\. .*?: (.*)", text)}
        found = {}
        for number, mistake in re.findall(
            r"Failure (\d+)\. \(fault: \w+\) (.*?)(?: In this run.*)?$", text, re.M
        ):
            named = {
                "title": mistake,
                "description": mistake,
                "known": [known[mistake]] if mistake in known else [],
            }
            found.setdefault(mistake, named | {"failures": []})["failures"].append(int(number))
        return {"reasoning": "", "causes": list(found.values())}

    def remedies(text):
        listed = re.findall(r"# CAUSE (\d+): (.*) \(", text)
        told = [(number, advice[title] if isinstance(advice, dict) else advice) for number, title in listed]
        return {"reasoning": "", "remedies": [draft | {"cause": int(n), "advice": said} for n, said in told]}

    def revision(text):
        listed = re.findall(r"Remedy (\d+)\. .*Advice: (.*)", text)
        changed = [
            draft | {"remedy": int(n), "advice": revised[said]} for n, said in listed if said in revised
        ]
        return {"reasoning": "", "remedies": changed}

    replies = {"mistake": post_mortem, "causes": causes, "remedies": remedies, "revision": revision}
    replies["relation"] = lambda _: {"reason": "I compared them.", "relation": relation}
    replies["title"] = lambda _: {"title": MISCOUNT, "description": MISCOUNT}
    replies["advice"] = lambda _: {"advice": advice, "recheck_when": ""}
    return lambda request: replies[asked_for(request)](request.text)


def stored(access, proposal_id):
    with access.read() as ctx:
        revision = get_proposal(ctx, proposal_id).current
        return revision, evidence_of(ctx, [revision.key])[revision.key]


def listed(access):
    with access.read() as ctx:
        return groups.list_groups(ctx)


def order_run(number, *, error=None, returned=6, slip=None, **fields):
    """The agent counts every order, where only the paid ones are valid."""
    call = {"kind": "tool", "name": "run_sql", "input": {"sql": "SELECT count(*) FROM orders"}}
    steps = [
        {"kind": "tool", "name": "list_tables", "output": ["orders"]},
        call | {"output": returned, "error": error},
    ]
    steps += [{"kind": "tool", "name": "slip", "input": "x", "output": slip}] if slip else []
    task = QUESTIONS[number % len(QUESTIONS)].format(f"on {date(2026, 3, 2) + timedelta(number)}")
    return {"id": f"r-{number}", "task": task, "output": "6", "outcome": 0, "steps": steps} | fields


def correction(run_id, text):
    return {"run_id": run_id, "dimension": "correction", "source": "customer", "value": 0, "reason": text}


def planned(runs):
    """As the SDK's agent records them. It reads tool weights and plan templates."""
    plan = {"kind": "decision", "name": "plan"}
    return [run | {"steps": [plan, *run["steps"]]} for run in runs]
