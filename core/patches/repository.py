"""The user's git repository. Trees are built in an index of our own, so their work is never touched."""

import os
import subprocess
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from core.base.errors import ConflictError, InvalidError, UnavailableError

_PLAIN, _EXECUTABLE = "100644", "100755"
# Hooks are programs, and nothing is run outside the sandbox.
_OPTIONS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "core.sparseCheckout=false",
    "core.splitIndex=false",
)
_REDIRECTING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_LITERAL_PATHSPECS", "GIT_DIFF_OPTS")
_OUR_IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "Vetloop"), ("EMAIL", "vetloop@localhost"))
}


class GitError(UnavailableError):
    """A refusal by git, whose words the message holds."""


class Repository:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.expanduser()
        # Git does not expect two worktrees to be added or removed at once.
        self._worktrees = threading.Lock()
        try:
            self.folder = Path(self._line("rev-parse", "--show-toplevel")).resolve()
            self.head = self._line("rev-parse", "--verify", "HEAD^{commit}")
        except GitError as error:
            raise InvalidError(f"{folder} is not a git repository with a commit. {error}") from error

    def resolve(self, name: str) -> str | None:
        try:
            return self._line("rev-parse", "--verify", "--end-of-options", name)
        except GitError:
            return None

    def has(self, commit: str) -> bool:
        return self.resolve(f"{commit}^{{commit}}") is not None

    def has_merged(self, commit: str) -> bool:
        return self.has(commit) and not self._line("rev-list", "-1", commit, f"^{self.head}")

    def files(self, patterns: Iterable[str], *, any_case: bool = False) -> dict[str, str]:
        """The modes of the committed files that match a glob, or lie in a folder that is named."""
        magic = ":(glob,icase)" if any_case else ":(glob)"
        with self._index(self.head) as index:
            listed = self._git("ls-files", "-sz", "--", *(magic + one for one in patterns), env=index)
        entries = (os.fsdecode(entry).split("\t", 1) for entry in listed.split(b"\0") if entry)
        return {path: about.split()[0] for about, path in entries}

    def plain_files(self, patterns: Iterable[str]) -> list[str]:
        """The paths of the matching files, without links and submodules, which lead elsewhere."""
        return [path for path, mode in self.files(patterns).items() if mode in (_PLAIN, _EXECUTABLE)]

    def read(self, path: str) -> bytes:
        return self._git("cat-file", "blob", f"{self.head}:{path}")

    def tree_with(self, texts: Mapping[str, str]) -> str:
        modes = self.files(["**"])
        with self._index(self.head) as index:
            for path, text in texts.items():
                blob = self._line("hash-object", "-w", "--stdin", "--no-filters", given=text)
                entry = (modes.get(path, _PLAIN), blob, path)
                self._git("update-index", "--add", "--cacheinfo", *entry, env=index)
            return self._line("write-tree", env=index)

    def diff(self, tree: str) -> str:
        options = ("-p", "--text", "--no-ext-diff", "--no-textconv", "--no-renames")
        return self._git("diff-tree", *options, self.head, tree).decode()

    def applied(self, commit: str, diff: str, *options: str) -> str | None:
        """The tree that `diff` makes of a commit, or None if it does not fit."""
        exactly = "--cached", "--whitespace=nowarn", "--no-ignore-whitespace"
        with self._index(commit) as index:
            try:
                self._git("apply", *exactly, *options, given=diff, env=index)
            except GitError:
                return None
            return self._line("write-tree", env=index)

    def branch(self, name: str, tree: str, parent: str, message: str) -> str:
        """Make a new branch of one commit, and return the commit.

        Finding just that there, after an interrupted run, is no conflict.
        """
        ref = f"refs/heads/{name}"
        if existing := self.resolve(ref):
            if (self.resolve(f"{ref}^{{tree}}"), self.resolve(f"{ref}^")) != (tree, parent):
                raise ConflictError(f"The branch {name} exists and holds something else. Rename it.")
            return existing
        commit = self._commit(tree, parent, message)
        self._git("update-ref", ref, commit, "")
        return commit

    @contextmanager
    def worktree(self, tree: str) -> Iterator[Path]:
        commit, folder = self._commit(tree, self.head, "Under test"), None
        try:
            with TemporaryDirectory(prefix="vetloop-", ignore_cleanup_errors=True) as scratch:
                place = Path(scratch).resolve() / Path(scratch).name
                with self._worktrees:
                    self._git("worktree", "add", "--detach", str(place), commit)
                yield (folder := place)
        finally:
            # Only once the files are gone, so that git never reads what the tests left there.
            if folder:
                with self._worktrees:
                    self._git("worktree", "remove", "--force", str(folder))

    def _commit(self, tree: str, parent: str, message: str) -> str:
        try:
            self._git("var", "GIT_COMMITTER_IDENT")
            identity = {}
        except GitError:
            identity = _OUR_IDENTITY
        return self._line("commit-tree", tree, "-p", parent, given=message.replace("\0", ""), env=identity)

    @contextmanager
    def _index(self, commit: str) -> Iterator[dict[str, str]]:
        with TemporaryDirectory(prefix="vetloop-") as scratch:
            index = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
            self._git("read-tree", commit, env=index)
            yield index

    def _line(self, *arguments: str, given: str = "", env: Mapping[str, str] | None = None) -> str:
        return os.fsdecode(self._git(*arguments, given=given, env=env)).rstrip("\n")

    def _git(self, *arguments: str, given: str = "", env: Mapping[str, str] | None = None) -> bytes:
        options = [word for option in _OPTIONS for word in ("-c", option)]
        inherited = {name: value for name, value in os.environ.items() if name not in _REDIRECTING}
        try:
            done = subprocess.run(
                ["git", "-C", str(self.folder), *options, *arguments],
                input=given.encode(),
                capture_output=True,
                env={**inherited, **(env or {})},
            )
        except FileNotFoundError as error:
            raise UnavailableError("Git is not installed.") from error
        if done.returncode:
            raise GitError(f"git {arguments[0]}: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout
