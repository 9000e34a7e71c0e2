"""From a compiled model to estimates and their covariance."""
