"""Whether a plain SQL agent learns from corrections, beside three rivals. Start at `__main__`."""
