"""Writes a small database of the newest schema into tests/db/schemas, with a record of what it holds.

Run it for each release that changes the schema: python -m tests.db.keep_schema

stretched.db.xz beside them was written at schema 0002, and has scales that stray scores had stretched.
"""

import json
import lzma
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from core.base.settings import Settings
from core.base.storage import write_backup
from core.base.workspace import Workspace
from db.migrations import known_revisions
from tests.stories import as_people_see_it, fill_every_table, live_a_little, row_counts

FOLDER = Path(__file__).parent / "schemas"


def main():
    revision = known_revisions()[0]
    with (
        TemporaryDirectory() as home,
        closing(Workspace(Settings(home=home, database_url=None))) as workspace,
    ):
        live_a_little(access := workspace.access("default", "reviewer-1"))
        fill_every_table(workspace)
        backup = write_backup(workspace.database, Path(home, "backup.db"))
        (FOLDER / f"{revision}.db.xz").write_bytes(lzma.compress(backup.read_bytes()))
        held = {"rows": row_counts(workspace), "seen": as_people_see_it(access)}
        (FOLDER / f"{revision}.json").write_text(json.dumps(held, ensure_ascii=False) + "\n", "utf-8")
    print(f"Wrote schema {revision} to {FOLDER}")


if __name__ == "__main__":
    main()
