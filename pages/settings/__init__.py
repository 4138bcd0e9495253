"""The Settings page: a project's connection, people, keys and privacy. Start at `page`."""
