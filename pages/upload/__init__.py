"""The Import page: runs, traces and scores from files. Start at `page`."""
