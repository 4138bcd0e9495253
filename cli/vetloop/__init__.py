"""The command line. Start at `main`."""

from pathlib import Path

_HERE = Path(__file__).resolve().parent
# A wheel keeps the engine inside this package; a checkout has it at the top.
APP_FOLDER = _HERE / "_app" if (_HERE / "_app").is_dir() else _HERE.parents[1]
