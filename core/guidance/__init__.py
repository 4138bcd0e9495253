"""What the agent is handed before it decides. Start at `retrieval`."""
