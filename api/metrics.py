"""GET /v1/metrics, for Prometheus: each project's state from SQL, and this process's own requests."""

import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Counter, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from api.admission import PROJECT_HEADER
from api.routing import Needs, Router
from api.schema import file_reply
from core.base.projects import MOST_WITH_DATA, count_projects, latest_projects
from core.base.workspace import Access, Workspace
from core.monitoring.vitals import MOST_RUNS_READ, Vitals, vitals
from core.team.sign_in import configured_sign_in

router = Router(tags=["monitoring"])

_MOST_SCRAPED = 100
_LEFT_OUT = "Projects that this scrape leaves out. Scrape one by its name, in the header X-Vetloop-Project."
_BUCKETS_S = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_GAUGES = {
    "last_run_timestamp_seconds": "When the newest live run began.",
    "recent_runs": f"Live runs that began in the last hour, up to {MOST_RUNS_READ}.",
    "recent_crashed_runs": "Recent runs that ended in an error.",
    "recent_tool_calls": "Tool calls in the recent runs.",
    "recent_tool_errors": "Failed tool calls in the recent runs.",
    "recent_run_cost_usd": "The mean cost of the recent runs that gave one.",
    "recent_run_duration_seconds": "The mean duration of the recent runs that gave one.",
    "pass_rate": "The pass rate of the last day's latest scored {units}, and the bounds of its 95% interval.",
    "pass_rate_runs": "How many {units} the pass rate rests on.",
    "judge_trust": "1, labelled with the newest judge version and whether it is trusted.",
    "live_version": "1, labelled with the live policy version.",
    "proposals": "Proposals by kind and status.",
    "audit_runs_waiting": "{Units} of open audits that still need a label.",
    "jobs": "Jobs that are active, or failed and waiting for a person.",
    "model_calls_today": "Vetloop's own model calls since midnight UTC.",
    "model_cost_today_usd": "What those calls cost, as estimated from their tokens.",
    "model_budget_used_ratio": "The share of today's model budget that is spent.",
}

Reading = tuple[str, float | None, dict[str, str]]


class _Requests:
    def __init__(self, _workspace: Workspace) -> None:
        labels = ["project", "route"]
        self.projects: set[str] = set()
        self.counts = Counter("vetloop_requests", "API requests.", [*labels, "status"], registry=None)
        self.times = Histogram(
            "vetloop_request_duration_seconds", "Time to answer.", labels, buckets=_BUCKETS_S, registry=None
        )


class MeasureRequests:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        began, status = time.perf_counter(), 500

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noting)
        finally:
            # Only what was admitted or declared becomes a label, so a stranger cannot add series.
            request = Request(scope)
            project = getattr(getattr(request.state, "caller", None), "project", "")
            found = scope.get("route")
            declared = getattr(found, "needs", ()) and request.method in getattr(found, "methods", ())
            route = f"{request.method} {scope['route'].path}" if declared else "other"
            measured = request.app.state.workspace.service(_Requests)
            if len(measured.projects) < MOST_WITH_DATA:
                measured.projects.add(project)
            project = project if project in measured.projects else ""
            measured.counts.labels(project, route, status).inc()
            measured.times.labels(project, route).observe(time.perf_counter() - began)


@dataclass(frozen=True)
class _Scrape:
    families: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families


@router.get("/metrics", **file_reply("text/plain"))
def get_metrics(request: Request, caller: Annotated[Access, Depends(Needs("metrics"))]) -> Response:
    """Read the project's Prometheus metrics.

    Without sign-in, a key or a project's name, it covers the 100 most recently active projects.
    `vetloop_projects_left_out` counts the rest.
    """
    workspace, callers, left_out = caller.workspace, [caller], []
    if not (configured_sign_in().method or caller.rights().is_key or PROJECT_HEADER in request.headers):
        with workspace.read() as session:
            projects, count = latest_projects(session, _MOST_SCRAPED), count_projects(session)
        callers = [workspace.access(project, caller.actor) for project in sorted(projects)]
        if count > len(projects):
            left_out = [GaugeMetricFamily("vetloop_projects_left_out", _LEFT_OUT, count - len(projects))]
    found = {}
    for access in callers:
        with access.read() as ctx:
            found[access.project] = vitals(ctx)
    measured = workspace.service(_Requests)
    requests = [*measured.counts.collect(), *measured.times.collect()]
    for family in requests:
        family.samples = [
            sample
            for sample in family.samples
            if sample.labels["project"] in ("", *found) and not sample.name.endswith("_created")
        ]
    return Response(
        generate_latest(_Scrape([*_gauges(found), *left_out, *requests])), media_type=CONTENT_TYPE_PLAIN_0_0_4
    )


def _gauges(projects: Mapping[str, Vitals]) -> list[Metric]:
    """The projects' figures as Prometheus gauges.

    A figure that is unknown is left out, and is never a zero.
    """
    # Traffic is always in runs. A help text is shared by all the projects of a scrape.
    units = " or ".join(sorted({f"{found.unit}s" for found in projects.values()}, reverse=True)) or "runs"
    families = {
        name: Metric(f"vetloop_{name}", meaning.format(units=units, Units=units.capitalize()), "gauge")
        for name, meaning in _GAUGES.items()
    }
    for project, found in projects.items():
        for name, value, labels in _readings(found):
            if value is not None:
                families[name].add_sample(families[name].name, {"project": project} | labels, value)
    return list(families.values())


def _readings(found: Vitals) -> Iterator[Reading]:
    yield "last_run_timestamp_seconds", found.last_run_at.timestamp() if found.last_run_at else None, {}
    yield "recent_runs", found.traffic.runs, {}
    yield "recent_crashed_runs", found.traffic.crashed, {}
    yield "recent_tool_calls", found.traffic.tool_calls, {}
    yield "recent_tool_errors", found.traffic.tool_errors, {}
    yield "recent_run_cost_usd", found.traffic.mean_cost_usd, {}
    yield "recent_run_duration_seconds", found.traffic.mean_duration_s, {}
    if latest := found.pass_rate:
        rate, source = latest.rate, {"source": latest.series.source}
        for bound, value in {"estimate": rate.value, "low": rate.low, "high": rate.high}.items():
            yield "pass_rate", value, source | {"bound": bound}
        yield "pass_rate_runs", rate.n, source
    if found.judge:
        yield "judge_trust", 1, {"judge": found.judge[0], "trust": found.judge[1]}
    if found.live_version:
        yield "live_version", 1, {"version": found.live_version}
    for (kind, status), count in found.proposals.items():
        yield "proposals", count, {"kind": kind, "status": status}
    yield "audit_runs_waiting", found.audit_runs_waiting, {}
    yield "jobs", found.jobs_active, {"state": "active"}
    yield "jobs", found.jobs_failed, {"state": "failed"}
    yield "model_calls_today", found.spent.calls, {}
    yield "model_cost_today_usd", found.spent.usd, {}
    yield "model_budget_used_ratio", found.spent.share, {}
