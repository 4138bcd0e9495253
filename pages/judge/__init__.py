"""The Judge page: its models, jobs, spending and drafts. Start at `page`."""
