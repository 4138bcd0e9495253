"""Running a repository's tests where they can reach nothing: in bubblewrap, or the user's own sandbox.

Under bubblewrap, the tests have no network, not even loopback. They can read /usr, a few files of /etc, their
Python and what `expose` names. Their environment is PATH, LANG and HOME=/tmp. A user's own sandbox command
starts in the worktree with only PATH and LANG, and is killed at the time limit.
"""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from core.base.errors import InvalidError, UnavailableError
from core.patches.settings import FILE, ImproveSettings

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
# The rest of /etc may hold keys and passwords.
_FROM_ETC = (
    "alternatives",
    "group",
    "hosts",
    "ld.so.cache",
    "localtime",
    "mime.types",
    "passwd",
    "ssl/certs",
)
_ISOLATION = ("--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--new-session", "--die-with-parent")
_SCRATCH_BYTES = 2**30
_LINES_KEPT, _LONGEST_LINE = 120, 400
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_PROBE_S = 60
_WHERE_IS_PYTHON = "import sys; print(sys.executable, sys.prefix, sys.base_prefix, sep='\\n')"
_OWN_COMMAND = f"set `sandbox` in {FILE}"
_APPARMOR_RESTRICTS = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_DENIED = re.compile(r"uid map|RTM_NEW|namespace|Operation not permitted|Permission denied")


class NoSandboxError(UnavailableError):
    """The lack of a working sandbox. Code from a model is never run without one."""


@dataclass(frozen=True)
class Obstacle:
    """Why there is no sandbox."""

    cause: str
    remedy: str

    def error(self) -> NoSandboxError:
        return NoSandboxError(
            f"There is no sandbox, so no patch was asked for and nothing was run. {self.cause} {self.remedy}"
        )


@dataclass(frozen=True)
class Outcome:
    passed: bool
    output: str  # Only its end.
    timed_out: bool = False


class Sandbox:
    """The sandbox that a repository's tests run in.

    Making one proves that it starts, or raises `NoSandboxError`.
    """

    def __init__(self, repository: Path, settings: ImproveSettings) -> None:
        self._repository, self._settings = repository, settings
        self._environment = {"PATH": os.environ.get("PATH", os.defpath), "LANG": "C.UTF-8"}
        self._exposed: list[Path] = []
        program = shlex.split(settings.sandbox or "bwrap")[0]
        # A relative path would name the worktree's copy, which a patch may have changed.
        self._program = shutil.which(repository / program if os.sep in program else program) or ""
        if not self._program:
            own = Obstacle("Your sandbox command was not found.", f"Correct `sandbox` in {FILE}.")
            raise (own if settings.sandbox else no_bubblewrap()).error()
        if settings.sandbox:
            return
        python, *prefixes = _python_of(repository, settings)
        self._environment |= {"PATH": f"{python.parent}:/usr/local/bin:/usr/bin:/bin", "HOME": "/tmp"}
        self._exposed = _exposable(repository, [*prefixes, *settings.expose])
        self._sized, obstacle = try_bubblewrap(self._program, self._exposed)
        if obstacle:
            raise obstacle.error()

    def test(self, worktree: Path) -> Outcome:
        if own := self._settings.sandbox:
            wrapper = [
                self._program,
                *(word.replace("{dir}", str(worktree)) for word in shlex.split(own)[1:]),
            ]
        else:
            # At the repository's own path, so that an editable install imports the patched code.
            place = str(self._repository)
            work = ["--bind", str(worktree), place, "--chdir", place]
            wrapper = _bubblewrap(self._program, self._exposed, work, sized=self._sized)
        command = [*wrapper, *shlex.split(self._settings.test)]
        return _run(command, worktree, self._environment, self._settings.timeout_s)


def no_bubblewrap() -> Obstacle:
    if sys.platform == "linux":
        return Obstacle(
            "Bubblewrap was not found.", f"Install it (apt install bubblewrap), or {_OWN_COMMAND}."
        )
    return Obstacle("Bubblewrap runs only on Linux.", f"To use a container or the like, {_OWN_COMMAND}.")


def try_bubblewrap(program: str, exposed: list[Path]) -> tuple[bool, Obstacle | None]:
    """Start an empty sandbox. Returns whether the size of its /tmp can be limited, and what stops it."""
    for sized in (True, False):
        command = [*_bubblewrap(program, exposed, [], sized=sized), "true"]
        probe = _run(command, Path("/"), {"PATH": os.defpath, "LANG": "C.UTF-8"}, _PROBE_S)
        # Before 0.7 it has no --size, and it refuses that when it is setuid.
        if probe.passed or "--size" not in probe.output:
            break
    return sized, None if probe.passed else _obstacle(program, probe.output or "no answer")


def _obstacle(program: str, said: str) -> Obstacle:
    if _DENIED.search(said) and _apparmor_restricts():
        path = Path(program).resolve()
        profile = f'abi <abi/4.0>, profile bwrap "{path}" flags=(unconfined) {{ userns, }}'
        return Obstacle(
            f"Bubblewrap is installed, but AppArmor denies it a user namespace, as on Ubuntu 24.04 ({said}).",
            f"Allow it with `echo {shlex.quote(profile)} | sudo tee /etc/apparmor.d/bwrap` and "
            f"`sudo apparmor_parser -r /etc/apparmor.d/bwrap`. In a container, {_OWN_COMMAND} instead.",
        )
    if _DENIED.search(said):
        return Obstacle(
            f"Bubblewrap is installed, but this system denies it namespaces, as most containers do ({said}).",
            f"Run outside the container, or allow unprivileged user namespaces, or {_OWN_COMMAND}.",
        )
    return Obstacle(f"Bubblewrap is installed, but cannot start ({said}).", f"Upgrade it, or {_OWN_COMMAND}.")


def _apparmor_restricts() -> bool:
    try:
        return _APPARMOR_RESTRICTS.read_text().strip() == "1"
    except OSError:
        return False


def _bubblewrap(program: str, exposed: list[Path], work: list[str], *, sized: bool) -> list[str]:
    return [
        *(program, *_ISOLATION, "--proc", "/proc", "--dev", "/dev"),
        *(("--size", str(_SCRATCH_BYTES)) if sized else ()),
        *("--tmpfs", "/tmp"),
        *_read_only([*_SYSTEM, *(f"/etc/{name}" for name in _FROM_ETC)]),
        *work,
        *_read_only([*map(str, exposed)]),
        *("--remount-ro", "/", "--"),
    ]


def _read_only(paths: list[str]) -> list[str]:
    return [word for path in paths for word in ("--ro-bind-try", path, path)]


def _python_of(repository: Path, settings: ImproveSettings) -> list[Path]:
    """The interpreter that runs the tests, then the folders that it needs."""
    own = repository / (settings.python or Path(".venv/bin/python")).expanduser()
    python = own if settings.python or own.exists() else shutil.which("python3") or "python3"
    try:
        asked = subprocess.run([python, "-I", "-c", _WHERE_IS_PYTHON], capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise InvalidError(f"Cannot start {python}. Set `python` in {FILE} to your tests' own.") from error
    executable, *prefixes = map(Path, os.fsdecode(asked.stdout).splitlines())
    # A virtual environment links to its interpreter, which may lie behind one more link.
    linked = [executable.parent / executable.readlink()] if executable.is_symlink() else []
    homes = [path.parents[1] for path in linked if path.parent != executable.parent]
    return [executable, *(path for path in [*prefixes, *homes] if str(path) not in ("/", *_SYSTEM))]


def _exposable(repository: Path, folders: list[Path]) -> list[Path]:
    chosen = [*dict.fromkeys(Path(os.path.normpath(repository / folder.expanduser())) for folder in folders)]
    for folder in chosen:
        if any(hidden.resolve().is_relative_to(folder.resolve()) for hidden in (Path.home(), repository)):
            raise InvalidError(
                f"The sandbox cannot be shown {folder}, which holds your home folder or your working tree. "
                f"Narrow `expose` or `python` in {FILE}."
            )
    return chosen


def _run(command: list[str], folder: Path, environment: dict[str, str], timeout_s: float) -> Outcome:
    process = subprocess.Popen(
        command,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
    )
    tail: deque[str] = deque(maxlen=_LINES_KEPT)

    def keep_tail() -> None:
        assert process.stdout
        with process.stdout as stream:
            while line := stream.readline(_LONGEST_LINE):
                tail.append(line)

    reader = threading.Thread(target=keep_tail, daemon=True)
    reader.start()
    timed_out = False
    try:
        process.wait(timeout_s)
    except subprocess.TimeoutExpired:
        timed_out = True
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    passed = process.wait() == 0 and not timed_out
    reader.join(timeout=5)
    return Outcome(passed, _TERMINAL_CODES.sub("", "".join(tail.copy())).strip(), timed_out)
