"""The History page: who decided what, when and why. Start at `page`."""
