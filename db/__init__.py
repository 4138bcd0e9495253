"""Tables, transactions and migrations, on SQLite or PostgreSQL. Start at `database`.

- To change a table, add an Alembic revision under `migrations/versions/`. Migrations run when a data folder
  is opened. Then run `python -m tests.db.keep_schema`, which keeps a small database of the new schema. Every
  later release must open it whole.
- `sqlite` and `postgres` make the two databases behave alike, but a query must still state its order, and
  where it wants NULLs. With TEST_POSTGRES_URL set, each test that uses the `workspace` fixture runs on both.
- Ingest writes through `access.receive`, which on PostgreSQL runs beside decisions: see `postgres_locks`.
- `runs` is a narrow row, so that lists and figures never open a run. The whole record is in `run_bodies`,
  compressed with Zstandard. The indexes by task and user begin with a `cohort` of runs that arrived together,
  so that a write touches as few pages at a million runs as at ten thousand.
- An ended conversation is one more row of `runs`. A figure's query must use `RunRow.counted()`, which leaves
  out the unit that the project does not count.
- Spans wait beside a long trace's run in `trace_spans`. `load_runs` includes them, and only `RunBatch` may
  rewrite such a run.
- Calls for guidance are appended without a lock, and may still be in the `inbox`. Read them through
  `core.guidance.log`.
- `scores` is append-only, except for `forget` and for taking an import back.
- Find scores through `core.scoring.lookup`. `observations` holds the one value that
  counts for each run and source, and is derived in the same transaction.
- FTS5 keeps no copy of a run's text, so changing what is indexed takes a pass over the stored runs, as in
  `core.runs.reindexing`.
"""
