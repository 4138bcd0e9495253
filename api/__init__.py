"""The HTTP API, which the server mounts under /v1."""

from fastapi import FastAPI

from api import errors, runs, traces

# The stock documentation pages load their scripts from the internet.
api = FastAPI(title="Vetloop", docs_url=None, redoc_url=None)
errors.install(api)
api.include_router(runs.router)
api.include_router(traces.router)


@api.get("/health")
async def health() -> dict[str, str]:
    return {"status": "ok"}
