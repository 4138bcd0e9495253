"""The Audit page: draw a sample, score it blind and read the result. Start at `page`."""
