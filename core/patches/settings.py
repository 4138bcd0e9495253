"""What `vetloop improve` may change and run, from `vetloop.toml` in the repository.

These never come from the database: whoever can edit a project must not choose what runs on this machine.
"""

import shlex
import tomllib
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, Field, ValidationError

from core.base.errors import InvalidError, explain

FILE = "vetloop.toml"


def _command(line: str) -> str:
    if not shlex.split(line):
        raise ValueError("must not be empty")
    return line


def _inside(pattern: str) -> str:
    if not pattern.strip() or pattern.startswith("/") or ".." in PurePosixPath(pattern).parts:
        raise ValueError("give a path from the top of the repository, such as agent/*.py")
    return pattern


Command = Annotated[str, AfterValidator(_command)]
Pattern = Annotated[str, AfterValidator(_inside)]


class ImproveSettings(BaseModel, frozen=True, extra="forbid"):
    allow: list[Pattern] = []
    protect: list[Pattern] = []
    max_files: Annotated[int, Field(ge=1)] = 3
    max_lines: Annotated[int, Field(ge=1)] = 60
    max_test_lines: Annotated[int, Field(ge=1)] = 80
    min_confidence: Annotated[float, Field(ge=0, le=1)] = 0.7

    test: Command = "python -m pytest -q"
    test_folder: Pattern = "tests"
    timeout_s: Annotated[float, Field(gt=0, le=86_400)] = 300
    python: Path | None = None
    expose: list[Path] = []
    sandbox: Command | None = None

    @property
    def test_prefix(self) -> str:
        """What a new test's path starts with. Empty where tests lie at the top of the repository."""
        return f"{PurePosixPath(self.test_folder)}/".removeprefix("./")

    @classmethod
    def read(cls, folder: Path, **given: Any) -> Self:
        """Read the settings from the folder's `vetloop.toml`.

        What is `given` on the command line stands above the file.
        """
        try:
            text = (folder / FILE).read_text("utf-8-sig") if (folder / FILE).exists() else ""
            stored = tomllib.loads(text).get("improve", {})
            return cls.model_validate({**stored, **{name: value for name, value in given.items() if value}})
        except ValidationError as error:
            raise InvalidError(f"A setting is wrong: {explain(error)}") from error
        except (OSError, TypeError, ValueError) as error:
            raise InvalidError(f"Cannot read {FILE}: {error}") from error
