"""Record the answers that the support demo replays. Needed when mining's questions or the demo change.

python -m benchmarks.record_answers ENDPOINT MODEL [--all]

A question that has not changed keeps its answer, unless --all is given.
"""

import argparse
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

from openai import BadRequestError, OpenAI

from core.base.settings import Settings
from core.base.workspace import Workspace
from core.demo import fill_support
from core.demo.support.answers import ANSWERS, RecordedAnswers, fingerprint
from core.judging.transcript import fenced
from core.llm.failures import ModelError
from core.llm.gateway import Answer
from core.llm.replies import Shape


class Recorder(RecordedAnswers):
    endpoint: str
    model: str
    earlier: RecordedAnswers

    def __call__(self, question: str, data: str, shape: type[Shape], /) -> Answer[Shape]:
        key = fingerprint(question, data)
        if answer := self.earlier.answers.get(key) or self._ask(question, data, shape):
            self.answers[key] = answer
        return super().__call__(question, data, shape)

    def _ask(self, question: str, data: str, shape: type[Shape]) -> dict[str, Any] | None:
        with OpenAI(base_url=self.endpoint) as client:
            try:
                reply = client.chat.completions.parse(
                    model=self.model,
                    messages=[
                        {"role": "system", "content": question},
                        {"role": "user", "content": fenced(data)},
                    ],
                    response_format=shape,
                )
            except BadRequestError as error:
                raise ModelError("rejected", str(error)) from error
        answer = reply.choices[0].message.parsed
        return answer.model_dump(mode="json") if answer else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("endpoint", help="its key is read from OPENAI_API_KEY")
    parser.add_argument("model")
    parser.add_argument("--all", action="store_true", help="ask every question anew")
    options = parser.parse_args()
    earlier = RecordedAnswers() if options.all else RecordedAnswers.model_validate_json(ANSWERS.read_bytes())
    recorder = Recorder(endpoint=options.endpoint, model=options.model, earlier=earlier)
    with tempfile.TemporaryDirectory() as home, closing(Workspace(Settings(home=Path(home)))) as workspace:
        fill_support(workspace.access("support", "recorder"), answers=recorder)
    recorded = RecordedAnswers(answers=dict(sorted(recorder.answers.items())))
    ANSWERS.write_text(recorded.model_dump_json(indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
