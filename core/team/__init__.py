"""People, their roles, API keys and the settings of sign-in. Start at `people`."""
