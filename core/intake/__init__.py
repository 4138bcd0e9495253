"""The one way in for runs, spans and scores. Start at `ingest`."""
