"""From failed runs to groups, advice and candidates. Start at `learning`, which is one whole pass."""
