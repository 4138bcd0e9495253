"""One remedy for each cause. Start at `sources`, which says what a source of proposals is."""

from core.mining.remedies.sources import Cause, Failure, ProposalSource, Remedy

__all__ = ["Cause", "Failure", "ProposalSource", "Remedy"]
