from pathlib import Path

from benchmarks.browser import settle
from tests.experiences import release

BROKEN_WORDS = Path(__file__).with_name("broken_words.js").read_text("utf-8")


def test_no_word_is_broken_on_a_laptop_or_a_phone(access, send, visit):
    task = "Please reconcile the outstanding invoices with yesterday's warehouse shipments"
    step = {"kind": "tool", "name": "reconcile", "input": {"warehouse": "northern"}, "output": task}
    send(
        *(
            {
                "id": f"{version}-{n}",
                "task": task,
                "task_id": n,
                "task_type": "reconciliation",
                "version": version,
            }
            | {
                "outcome": version == "old",
                "steps": [step, step | {"error": "unavailable"}][: 1 + (version == "new")],
            }
            for n in range(12)
            for version in ("old", "new")
        )
    )
    views = [
        ("experiences", {"experience": release(access)}),
        ("versions", {"a": "old", "b": "new"}),
        ("trajectories", {}),
        ("trajectories", {"run": "old-1", "other": "new-1"}),
    ]
    for name, parameters in views:
        page = visit(name, **parameters)
        for width in (1280, 390):
            page.set_viewport_size({"width": width, "height": 900})
            settle(page)
            assert (name, width, page.evaluate(BROKEN_WORDS)) == (name, width, [])
