"""Does the ticket router get better through Vetloop's own loop, with a real model? Start at `__main__`."""
