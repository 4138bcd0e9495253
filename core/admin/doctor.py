"""Checks an installation, and says how to mend what is wrong with it."""

import os
import shlex
import shutil
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal

from core.base.errors import VetloopError
from core.base.settings import Settings, read_settings
from core.base.storage import connect, explained
from core.base.text import counted
from core.base.workspace import Access, Workspace, local_user
from core.guidance.index import Index
from core.llm.checking import check_model
from core.llm.embedder import Embedder
from core.llm.failures import Kind
from core.llm.models import Models
from core.patches.sandbox import no_bubblewrap, try_bubblewrap
from core.team.people import list_people
from core.team.sign_in import SignIn, configured_sign_in
from db import migrations

Status = Literal["ok", "warning", "problem"]

_LEAST_FREE_BYTES = 10**9
_PROVIDER_TIMEOUT_S = 10
_AGENTS_VARIABLES = ("PROJECT", "URL", "API_KEY", "STATE_DIR")
_CHECK_ADDRESS = "Check the endpoint's address on the Judge page, and that this machine can reach it."
_MENDING_MODELS: dict[Kind, str] = {
    "wrong key": "Set VETLOOP_MODEL_API_KEY to a key that the endpoint accepts, in every process.",
    "not found": "Check the model's name and the endpoint's address on the Judge page.",
    "unreachable": _CHECK_ADDRESS,
    "timeout": _CHECK_ADDRESS,
    "budget spent": "Raise the daily budget on the Judge page, or wait until tomorrow.",
    "rate limit": "Try again later, or allow fewer calls at once on the Judge page.",
    "no credit": "Add credit to the account at the endpoint.",
    "bad setting": "Choose another reasoning effort on the Judge page.",
    "rejected": "Check the model's settings on the Judge page, and forget what was learnt of it.",
    "server error": "Try again later: the fault is the endpoint's.",
}


@dataclass(frozen=True)
class CheckResult:
    check: str
    status: Status
    detail: str
    mend: str | None = None


def examine(project: str | None = None) -> Iterator[CheckResult]:
    """Check the installation, with one project or all.

    It upgrades nothing, and stops where later checks could only fail too.
    """
    yield from _variables()
    yield (sign_in := _sign_in())
    try:
        settings = read_settings()
    except VetloopError as error:
        yield CheckResult("settings", "problem", str(error), "Correct the variable, or unset it.")
        return
    yield CheckResult("settings", "ok", f"The data folder is {settings.home}.")
    yield (database := _database(settings))
    if database.status != "ok":
        return
    with closing(Workspace(settings)) as workspace:
        yield from (_disk(workspace), _jobs(workspace), _index(workspace), _sandbox())
        projects = workspace.projects()
        if project and project not in projects:
            yield CheckResult("project", "problem", f"There is no project {project}.", "Leave out --project.")
        elif not projects:
            yield _no_project(settings)
        for name in projects:
            if project in (None, name):
                access = workspace.access(name, local_user())
                if sign_in.status == "ok" and configured_sign_in().method:
                    yield _admins(access)
                yield _embedder(access)
                yield from _models(access)


def _variables() -> Iterator[CheckResult]:
    known = [*map(str.upper, [*Settings.model_fields, *SignIn.model_fields]), *_AGENTS_VARIABLES]
    for variable in sorted(os.environ):
        if variable.startswith("VETLOOP_") and (name := variable.removeprefix("VETLOOP_")) not in known:
            meant = get_close_matches(name, known, 1)
            mend = f"Rename it to VETLOOP_{meant[0]}, if that was meant." if meant else "Unset it."
            yield CheckResult("settings", "warning", f"Vetloop does not read {variable}.", mend)


def _sign_in() -> CheckResult:
    try:
        sign_in = configured_sign_in()
    except VetloopError as error:
        return CheckResult("sign-in", "problem", str(error), "docs/guide/team.md explains how to set it up.")
    if sign_in.method == "oidc":
        return _provider(sign_in.discovery_url)
    return CheckResult("sign-in", "ok", "Through a proxy." if sign_in.method else "None, so loopback only.")


def _provider(discovery_url: str) -> CheckResult:
    import httpx

    mend = "Check VETLOOP_OIDC_ISSUER, and that this machine can reach it."
    try:
        reply = httpx.get(discovery_url, timeout=_PROVIDER_TIMEOUT_S)
    except httpx.HTTPError as error:
        return CheckResult("sign-in", "problem", f"{discovery_url} cannot be reached: {error}.", mend)
    if not (reply.is_success and "authorization_endpoint" in reply.text):
        detail = f"{discovery_url} describes no OpenID Connect provider (status {reply.status_code})."
        return CheckResult("sign-in", "problem", detail, mend)
    return CheckResult("sign-in", "ok", "Through OpenID Connect. The provider answers.")


def _database(settings: Settings) -> CheckResult:
    start_anew = "Move vetloop.db* out of the data folder, and run `vetloop restore` on the latest backup."
    mend = f"Check that you may write to the folder in VETLOOP_HOME. If the file is damaged: {start_anew}"
    if settings.database_url:
        start_anew = "Create a database with ENCODING 'UTF8', and restore a backup into it."
        mend = "Check that PostgreSQL runs, that the database exists, and the login in VETLOOP_DATABASE_URL."
    try:
        with closing(connect(settings)) as database, explained(f"Cannot open {database.location}"):
            damage = database.damage()
            with database.read() as session:
                revision = migrations.revision_of(session.connection())
            if revision is None and not damage:
                database.migrate()
    except VetloopError as error:
        return CheckResult("database", "problem", str(error), mend)
    where, (newest, *older) = database.location, migrations.known_revisions()
    if damage:
        return CheckResult("database", "problem", f"{where} cannot be relied on: {damage}.", start_anew)
    if revision in older:
        mend = "Stop every process, and start this Vetloop. It makes a backup, and upgrades."
        return CheckResult("database", "warning", f"{where} has the older schema {revision}.", mend)
    if revision not in (None, newest):
        mend = (
            "Upgrade Vetloop, or restore backups/before-upgrade-*.db into an empty data folder or database."
        )
        return CheckResult("database", "problem", f"A newer Vetloop wrote {where} (schema {revision}).", mend)
    return CheckResult("database", "ok", f"{where} answers, with the current schema {newest}.")


def _disk(workspace: Workspace) -> CheckResult:
    """Check the free space in the data folder.

    Forgetting a customer, a backup and an upgrade each write the SQLite file once more.
    """
    free = shutil.disk_usage(workspace.home).free
    used = sum(path.stat().st_size for path in workspace.home.glob("vetloop.db"))
    detail = f"{free / 1e9:,.1f} GB are free in the data folder."
    if free < max(used, _LEAST_FREE_BYTES):
        mend = f"Make room: move old files out of {workspace.home / 'backups'}, or turn on retention."
        return CheckResult("disk", "warning", detail, mend)
    return CheckResult("disk", "ok", detail)


def _jobs(workspace: Workspace) -> CheckResult:
    if workers := len(workspace.database.workers()):
        return CheckResult("jobs", "ok", f"{counted(workers, 'process takes', 'processes take')} jobs.")
    detail = "No process takes jobs, so judging, weekly audits and other periodic work wait."
    return CheckResult("jobs", "warning", detail, "Start `vetloop serve` or `vetloop worker`.")


def _index(workspace: Workspace) -> CheckResult:
    where = f"in {workspace.home / 'chroma'}"
    mend = "Stop Vetloop and delete that folder. It is rebuilt from the database."
    if server := workspace.settings.chroma_url:
        where = f"at {server.host}:{server.port}"
        mend = (
            "Check VETLOOP_CHROMA_URL, and that `chroma run` is up there."
            " If it is, restart it on an empty folder: it is refilled from the database."
        )
    try:
        index = workspace.service(Index)
        index.check()
    except (VetloopError, OSError) as error:
        return CheckResult("index", "problem", f"Chroma {where}: {error}", mend)
    if not (server or index.on_disk):
        return CheckResult("index", "ok", f"Chroma works. A running process holds the index {where}.")
    return CheckResult("index", "ok", f"Chroma {where} stores and finds vectors.")


def _sandbox() -> CheckResult:
    """Never a problem, since only `vetloop improve` needs it, and that can be given another."""
    if not (program := shutil.which("bwrap")):
        return CheckResult("sandbox", "ok", f"{no_bubblewrap().cause} Only `vetloop improve` needs it.")
    sized, obstacle = try_bubblewrap(program, [])
    if obstacle:
        detail = f"{obstacle.cause} Only `vetloop improve` needs it."
        return CheckResult("sandbox", "warning", detail, obstacle.remedy)
    return CheckResult(
        "sandbox", "ok", "Bubblewrap starts." + " It cannot limit the size of /tmp." * (not sized)
    )


def _no_project(settings: Settings) -> CheckResult:
    variable = "VETLOOP_DATABASE_URL" if settings.database_url else "VETLOOP_HOME and VETLOOP_DATABASE_URL"
    mend = f"If you expected data, check {variable}, or run `vetloop restore` on a backup."
    return CheckResult("project", "warning", "The database holds no project yet.", mend)


def _admins(access: Access) -> CheckResult:
    check = f"people of {access.project}"
    with access.read() as ctx:
        admins = sum(one.role == "admin" for one in list_people(ctx))
    if admins:
        return CheckResult(check, "ok", f"It has {counted(admins, 'admin')}.")
    mend = f"Run `vetloop people add ADDRESS --role admin --project {shlex.quote(access.project)}`."
    return CheckResult(
        check, "warning", "It has no admin, so nobody who signs in can add people or keys.", mend
    )


def _embedder(access: Access) -> CheckResult:
    check = f"embedder of {access.project}"
    with access.read() as ctx:
        embedder = Embedder.of(ctx)
    try:
        embedder.check()
    except VetloopError as error:
        mend = "Its first use downloads it, so allow huggingface.co once"
        if embedder.settings.source == "endpoint":
            mend = "Check its address and VETLOOP_EMBEDDING_API_KEY"
        return CheckResult(
            check, "problem", str(error), f"{mend}, or choose another under Settings → Retrieval."
        )
    return CheckResult(check, "ok", f"{embedder.settings.model or 'The default model'} answers.")


def _models(access: Access) -> Iterator[CheckResult]:
    check = f"models of {access.project}"
    with access.read() as ctx:
        models = Models.load(ctx)
    if not models.ready:
        yield CheckResult(check, "ok", "No endpoint is set, so nothing is judged or mined.")
        return
    for model in dict.fromkeys(filter(None, [models.cheap, models.strong])):
        if error := check_model(access, model):
            mend = _MENDING_MODELS.get(error.kind, "Choose a model that answers in JSON, on the Judge page.")
            yield CheckResult(check, "problem", f"{model.name}: {error}", mend)
        else:
            yield CheckResult(check, "ok", f"{model.name} answers at {models.base_url}.")
