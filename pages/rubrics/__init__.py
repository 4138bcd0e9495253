"""The Rubrics page: rubrics and scales. Start at `page`."""
