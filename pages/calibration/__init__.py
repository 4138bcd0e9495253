"""The Calibration page: whether the judge agrees with people. Start at `page`."""
