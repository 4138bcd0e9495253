"""What every part needs: the workspace, rights, settings, history and errors. Start at `workspace`."""
