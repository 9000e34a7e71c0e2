"""Named models, which are only ways to rewrite a formula."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from glmmirt.errors import GlmmirtError, listing, nearest
from glmmirt.formula.model import Model, name, nodes_of
from glmmirt.formula.roles import Roles
from glmmirt.formula.sample import Sample
from glmmirt.formula.terms import Bar, Terms


class Named(NamedTuple):
    """What a model's name stands for."""

    slope: str  # "one", "common" or "item"
    family: str | None = None  # None: binomial unless `family=` says otherwise
    asymptotes: tuple[str, ...] = ()
    shared_thresholds: bool = False


MODELS = {
    "Rasch": Named("one"),
    "1PL": Named("common"),
    "2PL": Named("item"),
    "3PL": Named("item", "binomial", ("lower",)),
    "4PL": Named("item", "binomial", ("lower", "upper")),
    "RSM": Named("one", "adjacent", shared_thresholds=True),
    "PCM": Named("one", "adjacent"),
    "GPCM": Named("item", "adjacent"),
    "GRM": Named("item", "cumulative"),
}


def named(text: object) -> Named:
    """Look up a model's name, in any letter case."""
    for key, model in MODELS.items():
        if key.casefold() == str(text).strip().casefold():
            return model
    raise GlmmirtError(
        f"There is no model {text!r}.{nearest(str(text), MODELS)} Choose from {listing(MODELS, 9)}."
    )


def rewrite(model: Model, models: Collection[Named], roles: Roles, sample: Sample) -> Model:
    """The written-out form of the most general of `models`.

    Terms about persons move to theta. The intercept, offsets and terms about items stay.
    """
    assert roles.item is not None
    base, item = model.base, roles.item
    sides = [roles.side(bar.group, sample) for bar in base.bars]
    moving = [bar for bar, side in zip(base.bars, sides, strict=True) if side != "crossed"]
    slopes = {m.slope for m in models}
    slope = slopes.pop() if len(slopes) == 1 else "item"
    random_items = [bar for bar in base.bars if bar.group == (item,)]
    if any((item,) == term for term in base.terms):
        random_items = []

    extras, by_item = dict(model.extras), Terms(False, ((item,),))
    for asymptote in dict.fromkeys(key for m in models for key in m.asymptotes):
        if asymptote in extras and not all(asymptote in m.asymptotes for m in models):
            raise GlmmirtError(f"A formula for {asymptote} needs one model for all items.")
        random = Terms(True, bars=tuple(_intercept(bar) for bar in random_items[:1]))
        extras.setdefault(asymptote, random if random_items and len(models) == 1 else by_item)
    if any(m.family in ("adjacent", "cumulative") for m in models):
        shared = all(m.shared_thresholds for m in models)
        extras.setdefault("threshold", Terms(True) if shared else Terms(True, ((item,),)))
    if not moving:
        if slope != "one":
            raise GlmmirtError(
                "This model needs a random term for persons, such as (1 | id). For a regression on "
                "an observed trait x, leave out model= and write 0 + item + item:x."
            )
        return replace(model, extras=extras)

    taken = {column for node in [model.response, *model.variables] for column in node.columns}
    theta = name(next(text for k in range(99) if (text := "theta" + "_" * k) not in taken))
    moved = [t for t in base.terms if all(roles.of_persons(node, sample) for node in t)]
    terms = [term for term in base.terms if term not in moved]
    bars, offsets = [bar for bar in base.bars if bar not in moving], base.offsets
    if slope == "one":
        offsets = (*offsets, theta)
    elif slope == "item" and (not random_items or len(models) > 1):
        terms.append((item, theta))
    else:
        terms.append((theta,))
        if slope == "item":
            own = random_items[0].terms
            inner = replace(own, terms=tuple(sorted((*own.terms, (theta,)), key=len)))
            bars[bars.index(random_items[0])] = replace(random_items[0], terms=inner, split=False)
    # A factor that stood in for the intercept takes that part along; the base keeps a constant.
    stays = Terms(base.intercept, tuple(sorted(terms, key=len)), offsets, tuple(bars))

    def has_factor(terms: Terms) -> bool:
        own = replace(
            terms, terms=tuple(t for t in terms.terms if theta not in t), bars=(), offsets=()
        )
        return any(sample.variable(node).levels for node in nodes_of(own))

    if has_factor(base) and not has_factor(stays):
        stays = replace(stays, intercept=True)
    trait = Terms(stays.intercept or has_factor(stays), tuple(moved), (), tuple(moving))
    return Model(model.response, stays, (((theta,), trait),), extras)


def _intercept(bar: Bar) -> Bar:
    return replace(bar, terms=Terms(True), diagonal=False, split=False)
