"""Guidance over many approved experiences: its latency, its CPU, and whether it is whole after kill -9.

python -m benchmarks.guidance [--experiences 10000] [--examples 0] [--calls 2000]

Calls go through HTTP with the SDK's time limit, five to a conversation, and no task repeats. The embedder and
Chroma are each timed alone in a loop. The rest of a call's CPU time goes to HTTP, reading the project's
state, the durable log and switching threads.
"""

import argparse
import json
import random
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection
from itertools import product
from pathlib import Path

import httpx
import numpy as np

from benchmarks.server import Server, cpu_once_idle
from core.base.settings import Settings
from core.base.workspace import Workspace
from core.gate import review
from core.guidance.matching import Task
from core.guidance.situation import situation_of
from core.policies import draft
from core.proposals import lifecycle
from core.proposals.experiences import Experience
from db.bulk import chunks

_ENGLISH = [
    ["refund", "cancel", "exchange", "track", "insure", "split", "reorder", "return", "reserve", "repair"],
    ["damaged", "late", "gift", "discounted", "imported", "bulk", "used", "rented", "custom", "recalled"],
    ["laptop", "sofa", "bicycle", "jacket", "camera", "kettle", "guitar", "tent", "watch", "printer"],
    ["Berlin", "Tokyo", "Lagos", "Lima", "Oslo", "Cairo", "Delhi", "Sydney", "Toronto", "Madrid"],
]
_CHINESE = [
    ["退款", "取消", "换货", "追踪", "投保", "拆分", "重购", "寄回", "预留", "维修"],
    ["破损", "延误", "赠送", "打折", "进口", "批量", "二手", "租赁", "定制", "召回"],
    ["电脑", "沙发", "单车", "外套", "相机", "水壶", "吉他", "帐篷", "手表", "冰箱"],
    ["北京", "深圳", "成都", "杭州", "武汉", "西安", "厦门", "青岛", "昆明", "长沙"],
]
_CHECKED = 500
_WAIT_S = 0.6
# Fewer than the embedder remembers, so that the search is timed without it.
_REMEMBERED = 1000


def experiences(count: int, examples: int = 0) -> list[Experience]:
    """Made-up experiences, half English and half Chinese.

    One in ten has a tenant, and one in ten a keyword.
    """
    rng = random.Random(0)
    english, chinese = (rng.sample(list(product(*words)), count // 2) for words in (_ENGLISH, _CHINESE))
    texts = [
        (
            f"The user wants to {verb} a {kind} {item} in {city}",
            f"Check the {city} rules for a {kind} {item}.",
            item,
        )
        for verb, kind, item, city in english
    ] + [
        (f"{city}的用户要{verb}{kind}的{item}", f"先查看{city}关于{kind}{item}的规定。", item)
        for verb, kind, item, city in chinese
    ]
    return [
        Experience(
            trigger_condition=trigger,
            advice=advice,
            examples=tuple(f"{trigger} ({rng.randrange(10**6)})" for _ in range(examples)),
            tenant=f"tenant-{rng.randrange(20)}" if place % 10 == 0 else None,
            keywords=(item,) if place % 10 == 1 else (),
        )
        for place, (trigger, advice, item) in enumerate(texts)
    ]


def release(settings: Settings, written: list[Experience]) -> dict[str, Experience]:
    by_id: dict[str, Experience] = {}
    with closing(Workspace(settings)) as workspace:
        access = workspace.access("default", "benchmark")
        for some in chunks(written, 500):
            with access.write() as ctx:
                revisions = [lifecycle.propose(ctx, experience) for experience in some]
                review.approve(ctx, [revision.target for revision in revisions], "Benchmark")
            by_id |= {revision.id: experience for revision, experience in zip(revisions, some, strict=True)}
        with access.write() as ctx:
            draft.release(ctx, "Benchmark")
    return by_id


def ask(client: httpx.Client, experience: Experience, ending: str = "") -> list[str]:
    body = {"task": experience.trigger_condition + ending, "tenant": experience.tenant}
    reply = client.post("/guidance", json=body, timeout=1200).raise_for_status().json()
    if reply["warning"]:
        raise RuntimeError(reply["warning"])
    return [given["id"] for given in reply["experiences"]]


def check_whole(client: httpx.Client, sample: list[tuple[str, Experience]], when: str) -> None:
    started = time.perf_counter()
    ask(client, sample[0][1])
    waited = time.perf_counter() - started
    found = sum(name in ask(client, experience) for name, experience in sample)
    print(f"{when}: first answer after {waited:.1f} s; {found} of {len(sample)} found by their own trigger")


@dataclass(frozen=True)
class Reply:
    milliseconds: float
    degraded: bool


def keep_asking(server: Server, asked: Iterable[Experience], name: str = "") -> Iterator[Reply]:
    """Ask as the SDK does, with a time limit. No task comes twice, so that no vector is remembered.

    The standard library's client leaves the most of a small machine to the server.
    """
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=120)) as connection:
        for number, experience in enumerate(asked):
            task = {"task": f"{experience.trigger_condition} #{name}{number}", "tenant": experience.tenant}
            body = json.dumps(task | {"conversation_id": f"{name}-{number // 5}"}).encode()
            started = time.perf_counter()
            connection.request("POST", f"/v1/guidance?wait_s={_WAIT_S}", body)
            response = connection.getresponse()
            reply = json.loads(response.read())
            yield Reply(
                (time.perf_counter() - started) * 1000, response.status != 200 or bool(reply["warning"])
            )


def summary(replies: Sequence[Reply]) -> str:
    p50, p95, p99, most = np.percentile([reply.milliseconds for reply in replies], [50, 95, 99, 100])
    times = f"p50 {p50:.1f} ms, p95 {p95:.1f} ms, p99 {p99:.1f} ms, longest {most:.0f} ms"
    return f"{len(replies):,} calls: {times}; {sum(reply.degraded for reply in replies)} degraded"


def measure(server: Server, asked: list[Experience], callers: int) -> None:
    before = cpu_once_idle(server.process.pid)
    with ThreadPoolExecutor(callers) as pool:
        each = pool.map(
            lambda one: [*keep_asking(server, asked[one::callers], f"{callers}{one}")], range(callers)
        )
        replies = [reply for own in each for reply in own]
    rate = len(replies) / (cpu_once_idle(server.process.pid) - before)
    print(f"{callers} at once: {summary(replies)}; {rate:.0f} calls for each CPU-second")


def measure_parts(home: Path, asked: list[Experience]) -> None:
    """The CPU time of the embedder and of Chroma alone, for the same tasks."""
    with closing(Workspace(Settings(home=home))) as workspace:
        with workspace.access("default", "benchmark").read() as ctx:
            situation = situation_of(ctx, Task(task="?"))
        similarity, served = situation.similarity, situation.served
        assert served
        similarity.nearest("?", texts := served.texts(situation.task), 1)
        tasks = [f"{one.trigger_condition} #{number}" for number, one in enumerate(asked[:_REMEMBERED])]
        parts: dict[str, Callable[[str], object]] = {
            "the embedder": lambda task: similarity.embedder.embed([task], str),
            "the search in Chroma": lambda task: similarity.nearest(
                task, texts, situation.policy.settings.top_k + 20
            ),
        }
        for name, part in parts.items():
            before = time.process_time()
            for task in tasks:
                part(task)
            print(
                f"Of a call's CPU, {name} takes {(time.process_time() - before) / len(tasks) * 1000:.1f} ms"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--experiences", type=int, default=10_000, help="at most 20,000")
    parser.add_argument("--examples", type=int, default=0, help="for each experience, at most 20")
    parser.add_argument("--calls", type=int, default=2000)
    arguments = parser.parse_args()
    rng = random.Random(1)
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        by_id = release(Settings(home=home), experiences(arguments.experiences, arguments.examples))
        print(f"{len(by_id):,} experiences approved and released")
        sample = rng.sample(list(by_id.items()), min(_CHECKED, len(by_id)))
        asked = rng.choices(list(by_id.values()), k=arguments.calls)
        with closing(Server(home)) as server, server.client() as client:
            check_whole(client, sample, "With nothing embedded")
            for callers in (1, 16):
                measure(server, asked, callers)
            server.kill()
        for when in ("After kill -9", "After a clean stop"):
            with closing(Server(home)) as server, server.client() as client:
                check_whole(client, sample, when)
        measure_parts(home, asked)


if __name__ == "__main__":
    main()
