"""Joint maximum likelihood: each person's ability is a parameter, and there is no population."""

from glmmirt.estimators.jml.estimator import fit

__all__ = ["fit"]
