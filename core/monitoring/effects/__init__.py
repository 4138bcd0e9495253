"""Whether what is served helps, measured against the runs it was withheld from. Start at `live`."""
