"""The members that `ItemBank` and `Fit` share, a topic to a file."""
