"""Every table, one module for each part of the engine. Importing this package registers them all.

Start at `runs`.
"""

from sqlmodel import SQLModel

from db.columns import use_portable_types
from db.tables import (
    audits,
    base,
    calibration,
    diagnosis,
    guidance,
    imports,
    judging,
    lineage,
    llm,
    mining,
    patches,
    policies,
    proposals,
    rollouts,
    runs,
    scoring,
    team,
    trials,
)

use_portable_types(SQLModel.metadata)

__all__ = [
    "audits",
    "base",
    "calibration",
    "diagnosis",
    "guidance",
    "imports",
    "judging",
    "lineage",
    "llm",
    "mining",
    "patches",
    "policies",
    "proposals",
    "rollouts",
    "runs",
    "scoring",
    "team",
    "trials",
]
