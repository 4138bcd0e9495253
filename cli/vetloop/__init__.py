"""The command line. Start at `main`."""

import sys
from pathlib import Path

_HERE = Path(__file__).resolve().parent
# A wheel keeps the engine inside this package; a checkout has it at the top.
APP_FOLDER = _HERE / "_app" if (_HERE / "_app").is_dir() else _HERE.parents[1]
# The commands share code with the SDK, of which a wheel has its copy there.
if _HERE in APP_FOLDER.parents:
    sys.path.insert(0, str(APP_FOLDER))
