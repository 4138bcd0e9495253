"""The review card of experiences, skills and patches. Start at `frame`."""
