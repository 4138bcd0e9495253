"""The LLM judge: its prompt, its scores and drafts of a better one. Start at `verdicts`."""
