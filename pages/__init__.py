"""The dashboard: one folder for each page, whose `page.py` draws it. Start at `shell`."""
