"""A design given to many persons, in chunks: with drawn answers, or with those on record."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.arguments import whole
from glmmirt.arrays import Array, row_blocks
from glmmirt.delivery.adaptive import selection
from glmmirt.delivery.adaptive.cohort import Cohort, Log
from glmmirt.delivery.adaptive.design import Design
from glmmirt.delivery.adaptive.scoring import scored
from glmmirt.errors import GlmmirtError, GlmmirtWarning, listing
from glmmirt.limits import MAX_ADAPTIVE_STEPS, MAX_MAGNITUDE
from glmmirt.measurement.answers import read_answers
from glmmirt.measurement.sitting import finite
from glmmirt.progress import Progress
from glmmirt.threads import in_parallel, one_core

# Persons x items in a chunk. A running posterior wants the cache; a root search has a fixed cost.
EAP_ENTRIES, ROOT_ENTRIES = 250_000, 2_500_000
ROUNDS, AVERAGED_ROUNDS = 25, 10  # of Sympson and Hetter's calibration


@dataclass(frozen=True)
class Takers:
    """Persons, with what their estimates are judged against."""

    labels: pd.Index
    ability: Array
    recorded: Array | None = None  # persons x items: categories, and -1 for no answer

    @classmethod
    def simulated(cls, design: Design, given: Any, rng: np.random.Generator) -> Takers:
        """So many from the bank's population, or those with the given abilities."""
        if not pd.api.types.is_list_like(given):
            _require_room(design, count := whole(given, "The number of persons"))
            given = design.bank._draw_abilities(count, rng)[:, 0]
        ability = finite(given, "The list of abilities")
        if ability.ndim != 1 or not ability.size or np.abs(ability).max() > MAX_MAGNITUDE:
            raise GlmmirtError("Give a number of persons, or a list with one ability for each.")
        _require_room(design, ability.size)
        if isinstance(given, pd.Series):
            return cls(given.index.copy(), ability)
        return cls(pd.RangeIndex(1, ability.size + 1, name="id"), ability)

    @classmethod
    def on_record(cls, design: Design, data: Any, missing: Any) -> Takers:
        """The persons who answered anything, with their scores on all that they answered."""
        pool = design.pool
        answers, persons = read_answers(data, pool.own.items, pool.own.labels, missing)
        _require_room(design, len(persons))
        recorded = np.full((len(persons), pool.size), -1, np.int8)
        recorded[answers.person, answers.item] = answers.y
        count = (recorded >= 0).sum(1)
        if (twice := count < np.bincount(answers.person, minlength=count.size)).any():
            raise GlmmirtError(f"These persons answer an item twice: {listing(persons[twice])}.")
        if not (took := (recorded[:, design.usable] >= 0).any(1)).any():
            raise GlmmirtError("The data have no answers to the test's items.")
        takers = cls(persons[took], np.zeros(took.sum()), recorded[took])
        whole_bank = takers.scores(design, np.arange(pool.size), np.random.default_rng(0))
        return replace(takers, ability=whole_bank[0])

    def answers(self, design: Design, person: Array, item: Array, rng: Any) -> Array:
        """The category of each of these persons' answer to the item beside them."""
        if self.recorded is not None:
            return self.recorded[person, item]
        items = design.pool.own.items.take(item)
        return items.family.draw(items.paired(self.ability[None, person]), rng)

    def scores(self, design: Design, form: Array, rng: np.random.Generator) -> Array:
        """Estimates above their errors, if everyone is given these items."""
        found = []
        for rows in row_blocks(self.ability.size, form.size, EAP_ENTRIES):
            person, item = np.meshgrid(np.arange(rows.start, rows.stop), form, indexing="ij")
            y = self.answers(design, person.ravel(), item.ravel(), rng).reshape(item.shape)
            found.append(scored(design.pool, np.where(y >= 0, item, -1), y, design.rules.method))
        return np.hstack(found)


def _require_room(design: Design, persons: int) -> None:
    if (steps := persons * design.rules.max_items) > MAX_ADAPTIVE_STEPS:
        raise GlmmirtError(
            f"{persons:,} persons could take {steps:,} items; the limit is {MAX_ADAPTIVE_STEPS:,}."
        )


def administer(
    design: Design, takers: Takers, rng: np.random.Generator, show: Callable[[str], None]
) -> Log:
    """Everyone's test, from start to stop."""

    def sit(chunk: tuple[slice, np.random.Generator]) -> Log:
        rows, own = chunk
        offered = takers.recorded is None or takers.recorded[rows] >= 0
        cohort = Cohort(design, selection.Luck.drawn(design, rows.stop - rows.start, own), offered)
        while cohort.active.size:
            item = cohort.choose()
            cohort.record(item, takers.answers(design, rows.start + cohort.active, item, own))
        return cohort.log

    count, entries = takers.ability.size, EAP_ENTRIES
    if design.rules.method != "EAP":
        entries = ROOT_ENTRIES
    chunks = row_blocks(count, max(design.pool.size, design.pool.nodes.size), entries)
    parts = []
    with one_core():
        logs = in_parallel(sit, list(zip(chunks, rng.spawn(len(chunks)), strict=True)))
        for rows, log in zip(chunks, logs, strict=True):
            parts.append(log)
            show(f"{rows.stop:,} of {count:,} persons")
    return Log.joined(parts)


def fixed_form(design: Design, length: int) -> Array:
    """Items taken in turn for their mean information in the population, under the design's
    content shares and enemies."""
    pool, open_, given = design.pool, design.usable[None].copy(), np.empty((1, 0), np.intp)
    merit = pool.weighted_log_information(pool.prior[None])
    while given.size < length and open_.any():
        item = selection.best(np.where(selection.in_due_area(design, open_, given), merit, -np.inf))
        selection.close(design, open_, item)
        given = np.column_stack([given, item])
    return given[0]


def counts(design: Design, item: Array) -> Array:
    """How often each item was given."""
    return np.bincount(item[item >= 0], minlength=design.pool.size)


def sympson_hetter(
    design: Design, rate: float, persons: Any, rng: np.random.Generator, progress: Progress
) -> Design:
    """The design with acceptance probabilities k under which no exposure exceeds `rate`.

    Exposure is k P(selected), so the usual k <- min(1, rate / P(selected)) is
    min(1, k rate / exposure). The last rounds take shrinking steps, which averages out their noise.
    """
    chance = np.ones(design.pool.size)
    for turn in range(ROUNDS + 1):
        design, progress.stage = replace(design, acceptance=chance), f"round {turn + 1}: "
        takers = Takers.simulated(design, persons, rng)
        log, size = administer(design, takers, rng, progress), takers.ability.size
        exposure = counts(design, log.item) / size
        if not turn and rate < (least := log.length.mean() / design.usable.sum()):
            raise GlmmirtError(
                f"No design can keep exposure to {rate:g}: these tests use {least:.3g} of the bank."
            )
        gain = 1 / max(1, turn + 1 - (ROUNDS - AVERAGED_ROUNDS))
        chance = np.minimum(1, chance * (rate / np.maximum(exposure, 0.5 / size)) ** gain)
    if (over := exposure > 1.05 * rate + 4 * np.sqrt(rate * (1 - rate) / size)).any():
        warnings.warn(
            f"Exposure still reaches {exposure.max():.2f}, above {rate:g}, since too few items can "
            f"stand in for {listing(design.items[over])}.",
            GlmmirtWarning,
            stacklevel=3,
        )
    return design
