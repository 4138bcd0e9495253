"""The Patches page: proposed code changes. Start at `page`."""
