"""The Report page: one report for any period, to read and to share. Start at `page`."""
