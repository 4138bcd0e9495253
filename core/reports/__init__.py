"""The report on a period. Start at `report`, which gathers the figures that `wording` puts into words."""
