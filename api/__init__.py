"""The HTTP API, which the server mounts under /v1. Start at `routing`, which says how a route is declared."""

from typing import Literal

from pydantic import BaseModel

from api import (
    audits,
    calibration,
    caller,
    diagnosis,
    effects,
    errors,
    experiences,
    exports,
    falls,
    guidance,
    history,
    imports,
    judging,
    lineage,
    metrics,
    mining,
    patches,
    prompt_edits,
    remedy_sets,
    reports,
    rollouts,
    runs,
    skills,
    traces,
    trials,
    versions,
)
from api.admission import OPEN, Identify
from api.bodies import BoundedBodies
from api.routing import Router
from api.schema import Api


class Health(BaseModel):
    status: Literal["ok"]


_health = Router(tags=["monitoring"])


@_health.get(OPEN)
async def get_health() -> Health:
    """Answer once the server is ready."""
    return Health(status="ok")


api = Api(
    title="Vetloop",
    servers=[{"url": "/v1"}],
    # The stock documentation pages load their scripts from the internet.
    docs_url=None,
    redoc_url=None,
    responses={"default": {"model": errors.Refusal, "description": "A refusal"}},
    # It names the method in a generated client.
    generate_unique_id_function=lambda route: route.name,
)
api.add_middleware(BoundedBodies)
api.add_middleware(Identify)
api.add_middleware(metrics.MeasureRequests)
errors.install(api)
for _routes in (
    *(
        caller,
        runs,
        traces,
        imports,
        guidance,
        audits,
        judging,
        calibration,
        mining,
        remedy_sets,
        diagnosis,
        falls,
        experiences,
        prompt_edits,
        skills,
        patches,
    ),
    *(lineage, trials, versions, rollouts, effects, exports, history, reports, metrics),
):
    api.include_router(_routes.router)
api.include_router(_health)
