"""Every table, one module for each part of the engine. Importing this package registers them all."""

from db.tables import audits, base, guidance, policies, proposals, runs, scoring

__all__ = ["audits", "base", "guidance", "policies", "proposals", "runs", "scoring"]
