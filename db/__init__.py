"""Tables, transactions and migrations, on SQLite or PostgreSQL. Start at `database`."""
