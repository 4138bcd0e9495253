"""Finding candidates for skills in runs and experiences, and writing them. Start at `finding`."""

from core.mining.skills.finding import propose_skills

__all__ = ["propose_skills"]
