"""A plain SQL agent: it writes one query, runs it, and tries once more after an error.

For the published figures it ran with greedy decoding, on the weights that Ollama quantised. With Vetloop's
remedies, it mostly asked the wrong table for a state's population and for its capital, which no trial had
covered.
"""

import json
import re
import sqlite3
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from openai import OpenAI

from benchmarks.geoquery.data import Rows, as_set
from core.base.text import digest

_TRIES = 2
_AT_ONCE = 40
_MOST_TOKENS = 160
_MOST_ROWS = 1000
_QUERY_STEPS = 5_000_000
_QUERY = re.compile(r"\b(?:select|with)\b.*?(?=;|```|$)", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Try:
    messages: list[dict[str, str]]
    sql: str
    rows: Rows | None
    error: str | None


@dataclass
class SqlAgent:
    """Each reply is kept in `folder`, so that a measurement resumes. `asked` and `tokens` count those too."""

    database: Path
    endpoint: str
    model: str
    folder: Path
    asked: set[tuple[str, str]] = field(default_factory=set, init=False)
    tokens: dict[str, int] = field(default_factory=dict, init=False)

    @property
    def prompt(self) -> str:
        with closing(self._connect()) as database:
            columns = "SELECT group_concat(name || ' ' || lower(type), ', ') FROM pragma_table_info(m.name)"
            tables = database.execute(f"SELECT name, ({columns}) FROM sqlite_master m ORDER BY name")
            schema = "\n".join(f"{name}({listed})" for name, listed in tables)
        return (
            "Answer the user's question with one SQLite query on this database. "
            f"Reply with the query alone.\n\n{schema}"
        )

    def answer_all(self, asked: Sequence[tuple[str, str]]) -> list[list[Try]]:
        """Each is a prompt and a question. Like prompts go side by side, so that a server can share them."""
        in_order = sorted(set(asked))
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            tries = dict(zip(in_order, pool.map(lambda one: self.answer(*one), in_order), strict=True))
        return [tries[one] for one in asked]

    def answer(self, prompt: str, question: str) -> list[Try]:
        self.asked.add((prompt, question))
        messages = [{"role": "system", "content": prompt}, {"role": "user", "content": question}]
        tries: list[Try] = []
        while len(tries) < _TRIES and (not tries or tries[-1].error):
            reply = self._reply(messages)
            sql = found[0].strip() if (found := _QUERY.search(reply)) else reply.strip()
            tries.append(Try(messages, sql, *self._run(sql)))
            again = f"That failed: {tries[-1].error}. Reply with a corrected query."
            messages = [*messages, {"role": "assistant", "content": sql}, {"role": "user", "content": again}]
        return tries

    def _reply(self, messages: list[Any]) -> str:
        kept = self.folder / f"{digest([self.model, messages])}.json"
        if not kept.exists():
            started = time.monotonic()
            with OpenAI(base_url=self.endpoint, api_key="none", timeout=1800) as client:
                reply = client.chat.completions.create(
                    model=self.model, messages=messages, temperature=0, max_tokens=_MOST_TOKENS, stop=[";"]
                )
            tokens = reply.usage.total_tokens if reply.usage else 0
            said = {"text": reply.choices[0].message.content or "", "tokens": tokens}
            self.folder.mkdir(parents=True, exist_ok=True)
            partial = kept.with_suffix(f".{time.time_ns()}")
            partial.write_text(json.dumps(said | {"seconds": time.monotonic() - started}))
            partial.replace(kept)
        said = json.loads(kept.read_text())
        self.tokens[kept.stem] = said["tokens"]
        return str(said["text"])

    def _run(self, sql: str) -> tuple[Rows | None, str | None]:
        with closing(self._connect()) as database:
            database.set_progress_handler(lambda: 1, _QUERY_STEPS)
            try:
                return as_set(database.execute(sql).fetchall())[:_MOST_ROWS], None
            except sqlite3.Error as error:
                return None, str(error)

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(f"{self.database.resolve().as_uri()}?immutable=1", uri=True)
