"""The HTTP API, which the server mounts under /v1.

Start at `admission`; each other file is a group of routes.
"""

from fastapi import Depends, FastAPI

from api import (
    calibration,
    diagnosis,
    effects,
    errors,
    experiences,
    exports,
    guidance,
    lineage,
    metrics,
    mining,
    patches,
    rollouts,
    runs,
    skills,
    traces,
    trials,
    versions,
)
from api.admission import Identify, admit

# The stock documentation pages load their scripts from the internet.
api = FastAPI(title="Vetloop", docs_url=None, redoc_url=None, dependencies=[Depends(admit)])
api.add_middleware(Identify)
api.add_middleware(metrics.MeasureRequests)
errors.install(api)
api.include_router(experiences.router)
api.include_router(skills.router)
api.include_router(lineage.router)
api.include_router(exports.router)
api.include_router(effects.router)
api.include_router(guidance.router)
api.include_router(metrics.router)
api.include_router(mining.router)
api.include_router(runs.router)
api.include_router(traces.router)
api.include_router(calibration.router)
api.include_router(versions.router)
api.include_router(diagnosis.router)
api.include_router(patches.router)
api.include_router(rollouts.router)
api.include_router(trials.router)


@api.get("/health")
async def health() -> dict[str, str]:
    return {"status": "ok"}
