"""The Skills page: procedures to review, edit and export. Start at `page`."""
