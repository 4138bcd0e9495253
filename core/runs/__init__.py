"""Runs and their steps: reading, storing and finding them. Start at `model`, then `store`."""
