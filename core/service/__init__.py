"""What a server or worker starts beside its requests. Start at `serving`; `job_kinds` lists the work."""
