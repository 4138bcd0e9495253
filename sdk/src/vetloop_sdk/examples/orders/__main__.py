"""Answer generated questions about a generated shop, with a real model.

On a slow local model, `--options 1` shortens the replies. The run with SmolLM2 1.7B that the manual reports
used `--temperature 0 --options 1 --max-seconds 150 --tasks 2`.
"""

from vetloop_sdk import Vetloop
from vetloop_sdk.examples import command
from vetloop_sdk.examples.orders import Shop, generate_questions, order_agent, order_tools


def main() -> None:
    arguments = command.parser(__doc__, "orders").parse_args()
    shop, model = Shop.generate(arguments.seed), command.model(arguments)
    questions = generate_questions(shop, arguments.tasks, arguments.seed)
    with Vetloop(arguments.url, arguments.project) as vetloop:
        agent = order_agent(model, vetloop, order_tools(shop))
        command.work_through(agent, [(each.task, each.grade) for each in questions], arguments)


if __name__ == "__main__":
    main()
