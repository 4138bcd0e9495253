"""The parts that several pages share. Start at `session` for the engine, and `text` for output."""
