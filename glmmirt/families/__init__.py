"""Response distributions: log P(y | channels) and its derivatives."""

from glmmirt.families.family import ABSENT, Family
from glmmirt.families.point import Point

__all__ = ["ABSENT", "Family", "Point"]
