"""What leaves Vetloop: approved skills in `folders`, and verified runs in `training`."""
