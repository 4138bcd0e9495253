"""Rubrics to start from. They are files, so that they read as the text that they are."""

import tomllib
from pathlib import Path

from core.scoring.rubrics import Rubric

_FOLDER = Path(__file__).parents[2] / "assets" / "rubrics"


def starter_rubrics() -> dict[str, Rubric]:
    rubrics = [Rubric(**tomllib.loads(path.read_text("utf-8"))) for path in sorted(_FOLDER.glob("*.toml"))]
    return {rubric.name: rubric for rubric in rubrics}
