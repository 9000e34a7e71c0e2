"""What `control=` may say to the sampler."""

from __future__ import annotations

from dataclasses import dataclass

from glmmirt.arguments import is_number, whole
from glmmirt.errors import GlmmirtError

_RANGES = {"draws": (10, 10**7), "tune": (20, 10**7), "chains": (1, 1000), "seed": (0, 2**63 - 1)}


@dataclass(frozen=True)
class Settings:
    """`draws` and `tune` count iterations of each chain."""

    draws: int = 1000
    tune: int = 300
    chains: int = 4
    seed: int = 0
    target_accept: float = 0.8

    def __post_init__(self) -> None:
        for key, ends in _RANGES.items():
            object.__setattr__(self, key, whole(getattr(self, key), f"The control '{key}'", *ends))
        if not is_number(self.target_accept) or not 0 < self.target_accept < 1:
            raise GlmmirtError(
                f"The control 'target_accept' must lie between 0 and 1, not {self.target_accept!r}."
            )
