"""The members that only `Fit` has, or does in its own way, a topic to a file."""
