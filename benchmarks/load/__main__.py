"""Works an installation on loopback through a fault, and exits with 1 if anything went wrong.

python -m benchmarks.load {kills,outage,full-disk} [--database postgresql] [--seconds N]

Senders use OTLP, HTTP and the SDK, and the reviewers are simulated in Chromium. Afterwards, everything that a
reply or a page acknowledged is looked for in the database. DBOS writes tracebacks to the logs during a fault,
but no page may show one.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from benchmarks.installation import clear_settings
from benchmarks.load import faults
from benchmarks.load.scene import Plan, Scene

# An outage must outlast the 30 seconds that a writer waits.
_SECONDS = {"kills": 300, "outage": 45, "full-disk": 45}
_LONGEST_S = 1800


def _parse() -> tuple[Plan, Path | None]:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fault", choices=_SECONDS)
    parser.add_argument("--database", choices=["sqlite", "postgresql"], default="sqlite")
    parser.add_argument("--seconds", type=int, help=f"how long the fault lasts; by default {_SECONDS}")
    for role, least, default in (
        ("senders", 3, 8),
        ("reviewers", 1, 5),
        ("workers", 1, 2),
        ("servers", 1, 2),
    ):
        parser.add_argument(f"--{role}", type=int, choices=range(least, 17), default=default, metavar="N")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    options = vars(parser.parse_args())
    options["seconds"] = options["seconds"] or _SECONDS[options["fault"]]
    if not 0 < options["seconds"] <= _LONGEST_S:
        parser.error(f"--seconds takes 1 to {_LONGEST_S}")
    inside = options.pop("inside")
    return Plan(**options), inside


def _play(plan: Plan, folder: Path) -> bool:
    """Run the plan and print its report. True if anything went wrong."""
    report = Scene(plan, folder, folder / "disk").play()
    print(json.dumps(asdict(plan) | report, indent=1, ensure_ascii=False))
    return bool(report["problems"])


def main() -> None:
    plan, inside = _parse()
    clear_settings()
    if inside:
        sys.exit(_play(plan, inside))
    folder = Path(tempfile.mkdtemp(prefix="vetloop-load-"))
    folder.chmod(0o711)  # PostgreSQL may run as another user.
    (disk := folder / "disk").mkdir()
    print(f"The logs are in {folder}", file=sys.stderr)
    try:
        if plan.fault != "full-disk":
            sys.exit(_play(plan, folder))
        again = [sys.executable, "-m", "benchmarks.load", *sys.argv[1:], "--inside", str(folder)]
        sys.exit(subprocess.run([*faults.with_small_disk(disk), *again], check=False).returncode)
    finally:
        shutil.rmtree(disk)


if __name__ == "__main__":
    main()
