"""The Failures page: what mining found. Start at `page`."""
