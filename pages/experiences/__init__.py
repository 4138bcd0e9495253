"""The Experiences page: the queue, the library and live effects. Start at `page`."""
