"""The Trials page: case sets, trials and their results. Start at `page`."""
