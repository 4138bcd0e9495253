"""Looking after an installation: backups, the doctor, retention and `forget`. Start at `backups`."""
