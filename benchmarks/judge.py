"""How well a real model's judge agrees with the people who rated LLM-Rubric's dialogues.

python -m benchmarks.judge ../shared/data/llm-rubric http://127.0.0.1:11434/v1 smollm2-1.7b

Reasons are limited to 12 words. SmolLM2 1.7B gave the top score to 20 of 27 runs, and people gave it to 4.
"""

import argparse
import json
import random
import tempfile
import threading
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from benchmarks.server import run_command
from core.audits.trust import standing
from core.base.figures import interval, number
from core.base.settings import Settings
from core.base.workspace import Access, Workspace
from core.intake.ingest import import_file
from core.judging.judges import JudgeSettings
from core.llm.budget import Budget
from core.llm.models import Model, Models
from core.scoring.rubrics import Level, Rubric, RubricDimension, save_rubric

_LEVELS = [
    "Very dissatisfied: the assistant did not help.",
    "Dissatisfied: the help was mostly wrong, vague or off the point.",
    "Satisfied: the help was useful, with some faults.",
    "Very satisfied: every question got a correct and clear answer.",
]
_OVERALL = RubricDimension(
    name="overall",
    question="How satisfied would the user be with this conversation?",
    levels=[Level(value=value, description=text) for value, text in enumerate(_LEVELS, 1)],
    pass_mark=3,
)


def set_up(access: Access, options: argparse.Namespace) -> None:
    dialogues = (options.data / "runs.jsonl").read_bytes().splitlines(keepends=True)
    sample = access.workspace.home / "sample.jsonl"
    sample.write_bytes(b"".join(random.Random(0).sample(dialogues, options.runs)))
    for path in (sample, options.data / "scores.csv"):
        with path.open("rb") as stream:
            import_file(access, stream, path.name)
    with access.write() as ctx:
        save_rubric(ctx, Rubric(name="help", dimensions=[_OVERALL], primary="overall"))
        JudgeSettings.change(ctx, run_tokens=options.run_tokens, reason_words=12)
        model = Model(name=options.model)
        Models.change(ctx, base_url=options.endpoint, cheap=model, parallel_calls=1, timeout_s=120)


def end_spending(access: Access) -> None:
    with access.write() as ctx:
        Budget.change(ctx, daily_calls=0)


def report(access: Access, judge: str) -> None:
    with access.read() as ctx:
        found = standing(ctx, judge, "overall")
    pairs, kappa = found.evidence.pairs, found.evidence.agreement.kappa
    print(
        f"The same score as people on {sum(p.judge.value == p.people.value for p in pairs)} of {len(pairs)}"
    )
    print(f"Quadratic kappa {number(kappa.value)} ({interval(kappa, number)}); trust: {found.trust}")
    print("The judge's scores:", sorted(Counter(pair.judge.value for pair in pairs).items()))
    print("People's scores:", sorted(Counter(pair.people.value for pair in pairs).items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("endpoint")
    parser.add_argument("model")
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--run-tokens", type=int, default=300)
    parser.add_argument("--minutes", type=float, default=60, help="Start no call after this long.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home, closing(Workspace(Settings(home=Path(home)))) as workspace:
        access = workspace.access("default", "benchmark")
        set_up(access, options)
        started = time.monotonic()
        limit = threading.Timer(options.minutes * 60, end_spending, [access])
        limit.start()
        finished = run_command(workspace.home, "judge", "--labelled", "--yes", "--json")
        limit.cancel()
        print(f"{finished.stderr}Took {time.monotonic() - started:.0f} s")
        report(access, json.loads(finished.stdout)["judges"][0])


if __name__ == "__main__":
    main()
