"""The committed files that a model may read and change, and those that it may not."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from core.base.errors import InvalidError, TooLargeError
from core.patches.repository import Repository
from core.patches.settings import FILE, ImproveSettings

MOST_CHARACTERS = 120_000
CHECKABLE = (".py", ".json", ".toml", ".txt", ".md")

_TESTS = ("**/test/**", "**/tests/**", "**/test_*.py", "**/*_test.py", "**/tests.py", "**/conftest.py")
# What decides how code is built, tested and shipped, what instructs other tools, and what holds secrets.
_PROTECTED = (
    *("**/.*", "**/.*/**", f"**/{FILE}", "**/pyproject.toml", "**/setup.py", "**/noxfile.py"),
    *("**/pytest.toml", "**/tox.toml", "**/package*.json", "**/requirements*", "**/requirements*/**"),
    *("**/sitecustomize.py", "**/usercustomize.py", "**/*secret*", "**/*secret*/**", "**/*credential*"),
)


@dataclass(frozen=True)
class Sources:
    editable: dict[str, str]
    protected: frozenset[str]
    tests: frozenset[str]

    @classmethod
    def of(cls, repository: Repository, settings: ImproveSettings) -> Self:
        if not settings.allow:
            raise InvalidError(f"Name the files that a patch may change, with --allow or `allow` in {FILE}.")
        tests = frozenset(repository.files(filter(None, [*_TESTS, settings.test_prefix]), any_case=True))
        protected = frozenset(repository.files([*_PROTECTED, *settings.protect], any_case=True))
        editable, size = {}, 0
        for path in repository.plain_files(settings.allow):
            if path.endswith(CHECKABLE) and path.isprintable() and not (path in tests or path in protected):
                with suppress(UnicodeDecodeError):
                    editable[path] = repository.read(path).decode()
                    size += len(editable[path])
            if size > MOST_CHARACTERS:
                raise TooLargeError(f"The allow-list holds over {MOST_CHARACTERS:,} characters. Narrow it.")
        if not editable:
            raise InvalidError(
                f"The allow-list matches no committed UTF-8 file that ends in {', '.join(CHECKABLE)} "
                "and is neither a test nor protected."
            )
        return cls(editable, protected, tests)
