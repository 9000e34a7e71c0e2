"""Item parameters without data: curves, information and scores."""
