"""Senders, reviewers and workers at once, while processes die, the database goes away or the disk fills.

Start at `__main__`.
"""
