"""Route support tickets to queues. With no tickets given, it routes a few made-up ones."""

import random
from collections.abc import Sequence
from functools import partial
from operator import eq

from vetloop_sdk import Backend, Task, Vetloop
from vetloop_sdk.agent import Agent, Model, OutputFilter
from vetloop_sdk.examples import command

SAMPLES = {
    "billing": ("My invoice lists the same subscription twice.", "发票抬头开错了，能重开吗？"),
    "delivery": ("Tracking has said 'label created' for nine days.", "快递显示已签收，但我没有收到。"),
    "returns": ("The boots are a size too small. Can I swap them?", "杯子到货时已经碎了，我要退货。"),
    "account": ("The reset link says it has expired every time.", "换了手机号，现在登录不上。"),
    "product": ("Does the desk lamp work on 110 volts?", "这款背包能放下十六寸的电脑吗？"),
}


def ticket_router(model: Model, backend: Backend, queues: Sequence[str]) -> Agent:
    """An agent that routes a ticket to one of `queues`.

    It has no tools, so each ticket is a simple task: one model call and no search.
    """
    instructions = f"The task is a support ticket. Answer with its queue, one of: {', '.join(queues)}."
    return Agent(model, backend, instructions=instructions, output_filter=OutputFilter(choices=queues))


def main() -> None:
    parser = command.parser(__doc__, "tickets")
    parser.add_argument("tickets", nargs="*", help="tickets of your own")
    arguments = parser.parse_args()
    tasks: list[command.Graded] = [(Task(text, task_type="routing"), None) for text in arguments.tickets]
    if not tasks:
        for queue, texts in SAMPLES.items():
            tasks += [(Task(t, f"{queue}-{n}", "routing"), partial(eq, queue)) for n, t in enumerate(texts)]
        random.Random(arguments.seed).shuffle(tasks)
        tasks = tasks[: arguments.tasks]
    model = command.model(arguments)
    with Vetloop(arguments.url, arguments.project) as vetloop:
        command.work_through(ticket_router(model, vetloop, list(SAMPLES)), tasks, arguments)


if __name__ == "__main__":
    main()
