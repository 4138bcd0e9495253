"""The Overview page: what needs a person this week. Start at `page`."""
