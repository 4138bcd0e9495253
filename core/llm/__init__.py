"""Calls to models and embedders, with their budget and cache. Start at `gateway`."""
