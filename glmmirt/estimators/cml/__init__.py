"""Conditional maximum likelihood, for models in which the total score is sufficient."""

from glmmirt.estimators.cml.fitting import fit

__all__ = ["fit"]
