"""nutpie's No-U-Turn sampler on a target, and what its chains say of their own quality."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType

import numpy as np

from glmmirt.arrays import Array
from glmmirt.errors import GlmmirtError
from glmmirt.estimators.bayes.settings import Settings
from glmmirt.estimators.bayes.target import Target
from glmmirt.estimators.draws import Draws
from glmmirt.estimators.objective import Objective
from glmmirt.extras import need
from glmmirt.formula.room import excess
from glmmirt.progress import Progress

MOST_RHAT = 1.01
LEAST_ESS = 400
COPIES = 6  # of the trace, on its way to the parameters' scales
DRAW_BYTES = 500  # the sampler's own statistics, and the headers of arrays


def library(name: str) -> ModuleType:
    """A module of the extra, without ArviZ's notice of its next version."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        return need(name, "bayes")


def _require_room(iterations: int, size: int) -> None:
    """The sampler ends the whole process if it cannot have the memory for its trace."""
    if fault := excess(needed := iterations * (COPIES * 8 * size + DRAW_BYTES)):
        raise GlmmirtError(f"The draws {fault} Lower 'draws' or 'chains' in control=.")
    np.empty(needed, np.uint8)  # never touched, so it costs nothing


def sample(
    target: Target, objective: Objective, settings: Settings, progress: Progress
) -> tuple[Array, Array]:
    """Chains x draws of z, and whether each transition diverged."""
    size, done = target.centre.size, 0
    total = settings.chains * (settings.tune + settings.draws)
    _require_room(total, size)

    def keep(z: Array) -> dict[str, Array]:
        nonlocal done
        done += 1
        return {"z": z.copy()}

    def start(seed: int) -> Array:
        return np.random.default_rng(seed).uniform(-2, 2, size)

    def for_chain() -> Callable[[Array], tuple[float, Array]]:
        return target.on(objective)

    model = library("nutpie.compiled_pyfunc").from_pyfunc(
        size, for_chain, lambda *_: keep, [np.dtype(float)], [(size,)], ["z"],
        make_initial_point_fn=start,
    )  # fmt: skip
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # ArviZ doubts more chains than draws
            running = library("nutpie").sample(
                model,
                draws=settings.draws,
                tune=settings.tune,
                chains=settings.chains,
                seed=settings.seed,
                target_accept=float(settings.target_accept),
                cores=1,  # chains would only take turns at the interpreter's lock
                save_warmup=False,
                progress_bar=False,
                blocking=False,  # or an interrupt would pass for the end of the run
            )
            try:
                trace = None
                while trace is None:  # a listener may raise, which the sampler's thread cannot bear
                    progress(f"{done:,} of {total:,}")
                    with suppress(TimeoutError):
                        trace = running.wait(timeout=0.2)
            except BaseException:
                running.cancel()
                raise
    except RuntimeError as error:
        raise GlmmirtError(f"The sampler failed; tighter priors= may help. {error}") from error
    return trace.posterior["z"].to_numpy(), trace.sample_stats["diverging"].to_numpy().astype(bool)


def judge(draws: Draws, names: list[str]) -> tuple[bool, list[str]]:
    """Whether the chains agree, and any findings. One chain is compared with itself, in halves."""
    arviz, values = library("arviz"), np.concatenate([draws.x, draws.effects], axis=2)
    names = names + ["a random effect"] * draws.effects.shape[2]
    moving = np.flatnonzero(
        np.ptp(values, axis=(0, 1)) + (np.arange(len(names)) < draws.x.shape[2])
    )
    if len(values) == 1:
        values = values[0, values.shape[1] % 2 :].reshape(2, -1, len(names))
    with np.errstate(all="ignore"):
        rhat = np.nan_to_num(
            [arviz.rhat(values[..., j]) for j in moving], nan=np.inf, posinf=np.inf
        )
        ess = np.nan_to_num([arviz.ess(values[..., j]) for j in moving])
    findings, converged = [], bool(rhat.max() < MOST_RHAT)
    if not converged:
        findings.append(
            f"The chains disagree: R-hat is {rhat.max():.3f} for {names[moving[rhat.argmax()]]}, "
            f"and should be under {MOST_RHAT}. Raise 'draws' and 'tune' in control=."
        )
    if ess.min() < LEAST_ESS:
        findings.append(
            f"The bulk effective sample size is only {ess.min():.0f} for "
            f"{names[moving[ess.argmin()]]}, and should be {LEAST_ESS}. Raise 'draws' in control=."
        )
    if count := int(draws.diverging.sum()):
        findings.append(
            f"{count:,} of {draws.diverging.size:,} transitions diverged, so the draws may miss "
            "part of the posterior. Raise 'target_accept' in control=, or tighten priors=."
        )
    return converged, findings
