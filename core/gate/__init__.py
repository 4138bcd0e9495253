"""What may be approved, and why. Start at `review`; `tested` says what a trial earns a revision."""
