"""Three simpler ways to learn from the same corrections. Each returns the prompt for a question."""

import json
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from gepa.api import optimize
from gepa.core.adapter import EvaluationBatch
from openai import OpenAI

from benchmarks.geoquery.agent import SqlAgent, Try
from benchmarks.geoquery.data import Question, Split
from core.base.text import opening
from core.llm.embedding_local import embed_by_default

Prompter = Callable[[Question], str]

_EXAMPLES = 3
_LONGEST_ROWS = 400
_REWRITE = """Below are the system prompt of an agent, and all its runs, with the right result for each that \
failed. Work out why it fails, and rewrite the prompt so that it gets new tasks right. The agent may be a \
much weaker model than you, and sees none of these runs. Reply with the whole new prompt between <prompt> \
tags."""


@dataclass
class LargeModel:
    endpoint: str
    name: str
    calls: int = field(default=0, init=False)
    tokens: int = field(default=0, init=False)

    def __call__(self, prompt: Any) -> str:
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        with OpenAI(base_url=self.endpoint, api_key="none", timeout=3600) as client:
            reply = client.chat.completions.create(model=self.name, messages=messages)  # type: ignore[arg-type]
        self.calls += 1
        self.tokens += reply.usage.total_tokens if reply.usage else 0
        return reply.choices[0].message.content or ""


def nearest_successes(agent: SqlAgent, split: Split) -> Prompter:
    """The closest questions that the agent got right, with its queries, as examples."""
    tried = [(one, agent.answer(agent.prompt, one.text)[-1]) for one in split.learn]
    right = [(one.text, last.sql) for one, last in tried if last.rows == one.rows]
    known = embed_by_default([text for text, _ in right])

    def prompt_for(question: Question) -> str:
        closest = (known @ embed_by_default([question.text])[0]).argsort()[-_EXAMPLES:]
        shown = (f"Question: {right[place][0]}\nQuery: {right[place][1]}" for place in closest)
        return "\n\n".join([agent.prompt, "Examples that were right:", *shown])

    return prompt_for


def one_call(agent: SqlAgent, split: Split, large: LargeModel) -> Prompter:
    """The large model reads all the runs once, and rewrites the prompt."""
    runs = (json.dumps(_record(one, agent.answer(agent.prompt, one.text))) for one in split.learn)
    reply = large("\n\n".join([_REWRITE, f"# PROMPT\n{agent.prompt}", "# RUNS\n" + "\n".join(runs)]))
    prompt = re.findall("<prompt>(.*?)</prompt>", reply, re.DOTALL)[-1].strip()
    return lambda _question: prompt


def with_gepa(agent: SqlAgent, split: Split, large: LargeModel, agent_runs: int) -> Prompter:
    """The `gepa` library on its default settings, until it has used `agent_runs`."""
    result: Any = optimize(
        {"prompt": agent.prompt},
        split.learn,
        split.trial,
        adapter=_Adapter(agent),
        reflection_lm=large,
        max_metric_calls=agent_runs,
        cache_evaluation=True,
        logger=_Log(),
    )
    return lambda _question: str(result.best_candidate["prompt"])


@dataclass
class _Adapter:
    agent: SqlAgent
    propose_new_texts: Any = None

    def evaluate(self, batch: list[Question], candidate: dict[str, str], capture_traces: bool = False) -> Any:
        tries = self.agent.answer_all([(candidate["prompt"], one.text) for one in batch])
        scores = [float(own[-1].rows == one.rows) for one, own in zip(batch, tries, strict=True)]
        records = [*map(_record, batch, tries)] if capture_traces else None
        return EvaluationBatch([own[-1].sql for own in tries], scores, records)

    def make_reflective_dataset(
        self, candidate: dict[str, str], eval_batch: Any, components_to_update: list[str]
    ) -> Mapping[str, Sequence[Mapping[str, Any]]]:
        return {"prompt": eval_batch.trajectories}


class _Log:
    def log(self, message: str) -> None:
        print(opening(message, 160), file=sys.stderr, flush=True)


def _record(question: Question, tries: list[Try]) -> dict[str, Any]:
    wrong = f"Wrong. The right rows: {_short(question.rows)}"
    return {
        "question": question.text,
        "tries": [{"query": one.sql, "result": one.error or _short(one.rows)} for one in tries],
        "feedback": "Right." if tries[-1].rows == question.rows else wrong,
    }


def _short(rows: object) -> str:
    return opening(json.dumps(rows), _LONGEST_ROWS)
