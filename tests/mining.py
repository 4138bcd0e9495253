"""Failed runs to mine, and a scripted model that reflects on them."""

WHEN = "The task asks for the number of valid orders."
PAID_ONLY = "Valid orders are paid orders, so filter on status = 'paid' before counting."
QUESTIONS = [
    "How many valid orders did we have {}?",
    "Count the valid orders {}.",
    "Number of valid orders {}?",
]
DAYS = ["on 2026-03-02", "on 2026-03-03", "on 2026-03-04", "on 2026-03-05"]


def reflecting(
    *,
    when=WHEN,
    cause="It counted unpaid orders too.",
    fault="agent",
    topic="",
    step=1,
    relation="duplicate",
    **layers,
):
    """A reply to each of mining's questions. `layers` are result, process and assumption."""

    def reply(request):
        asked = request.body["response_format"]["json_schema"]["schema"]["properties"]
        if "topic" in asked:
            return {"topic": topic}
        if "relation" in asked:
            return {"reason": "I compared them.", "relation": relation}
        names = ("result", "process", "assumption")
        lessons = {name: {"advice": layers.get(name, ""), "step": step} for name in names}
        return {"cause": cause, "fault": fault, "when": when} | lessons

    return reply


def order_run(number, *, error=None, returned=6, **fields):
    """The agent counts every order, where only the paid ones are valid."""
    call = {"kind": "tool", "name": "run_sql", "input": {"sql": "SELECT count(*) FROM orders"}}
    steps = [
        {"kind": "tool", "name": "list_tables", "output": ["orders"]},
        call | {"output": returned, "error": error},
    ]
    task = QUESTIONS[number % len(QUESTIONS)].format(DAYS[number % len(DAYS)])
    return {"id": f"r-{number}", "task": task, "output": "6", "outcome": 0, "steps": steps} | fields


def correction(run_id, text):
    return {"run_id": run_id, "dimension": "correction", "source": "customer", "value": 0, "reason": text}
