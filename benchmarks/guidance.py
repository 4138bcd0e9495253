"""Guidance over many approved experiences: latency through HTTP, and whether it is whole after kill -9.

python -m benchmarks.guidance [--experiences 10000] [--examples 0] [--calls 1000]
"""

import argparse
import random
import tempfile
import time
from contextlib import closing
from itertools import product
from pathlib import Path

import httpx
import numpy as np

from benchmarks.server import Server
from core.base.settings import Settings
from core.base.workspace import Workspace
from core.gate import review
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


def release(home: Path, written: list[Experience]) -> dict[str, Experience]:
    by_id: dict[str, Experience] = {}
    with closing(Workspace(Settings(home=home))) as workspace:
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


def measure(client: httpx.Client, asked: list[Experience]) -> None:
    times = []
    for number, experience in enumerate(asked):
        started = time.perf_counter()
        # No task comes twice, so that no vector is remembered.
        ask(client, experience, f" #{number}")
        times.append((time.perf_counter() - started) * 1000)
    p50, p95, p99 = np.percentile(times, [50, 95, 99])
    print(f"{len(times)} calls through HTTP: p50 {p50:.1f} ms, p95 {p95:.1f} ms, p99 {p99:.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--experiences", type=int, default=10_000, help="at most 20,000")
    parser.add_argument("--examples", type=int, default=0, help="for each experience, at most 20")
    parser.add_argument("--calls", type=int, default=1000)
    arguments = parser.parse_args()
    rng = random.Random(1)
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        by_id = release(home, experiences(arguments.experiences, arguments.examples))
        print(f"{len(by_id):,} experiences approved and released")
        sample = rng.sample(list(by_id.items()), min(_CHECKED, len(by_id)))
        with closing(Server(home)) as server, server.client() as client:
            check_whole(client, sample, "With nothing embedded")
            measure(client, rng.choices(list(by_id.values()), k=arguments.calls))
            server.kill()
        for when in ("After kill -9", "After a clean stop"):
            with closing(Server(home)) as server, server.client() as client:
                check_whole(client, sample, when)


if __name__ == "__main__":
    main()
