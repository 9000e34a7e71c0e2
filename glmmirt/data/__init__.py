"""Data in: frames and files, wide and long layouts, and example data."""
