"""`Fit`, and everything that is read from one."""
