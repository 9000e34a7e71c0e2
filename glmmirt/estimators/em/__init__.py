"""Bock and Aitkin's EM algorithm on the lattice."""

from glmmirt.estimators.em.fitting import fit
from glmmirt.estimators.em.iteration import Trace

__all__ = ["Trace", "fit"]
