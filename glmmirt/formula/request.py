"""What the user asked for: the arguments of `glmer` and `irt`, but for the data."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any, TypeVar

from glmmirt.arguments import choice
from glmmirt.data.labels import label
from glmmirt.errors import GlmmirtError, listing, nearest
from glmmirt.families.family import ORDINAL
from glmmirt.families.links import LINKS
from glmmirt.formula.shorthand import Named, named
from glmmirt.likelihood.density import SHAPES

METHODS = ("mml", "laplace", "em", "jml", "cml", "bayes", "heuristic")
FAMILIES = ("binomial", "poisson", "cumulative", "adjacent")

Settings = TypeVar("Settings", bound=Any)


@dataclass(frozen=True)
class Anchors:
    """A bank as plain data, for `formula.anchors`."""

    items: Mapping[str, Mapping[str, Any]]  # each one's "kind", "values" and "categories"
    link: str
    codings: Mapping[str, Any]

    def among(self, items: Collection[str]) -> Anchors:
        """Those that are among these items."""
        return replace(self, items={item: self.items[item] for item in items if item in self.items})

    @property
    def categories(self) -> dict[str, list[int]]:
        """Those that each ordinal item has."""
        return {k: own["categories"] for k, own in self.items.items() if own["kind"] in ORDINAL}


@dataclass(frozen=True)
class Request:
    """One call. `irt` says which of the two functions it was made through."""

    irt: bool
    formula: str
    model: Any = None
    family: Any = None
    link: str | None = None
    method: str = "laplace"
    nAGQ: int = 1
    item: str | None = None
    person: str | None = None
    weights: Any = None
    offset: Any = None
    person_weights: str | None = None
    sampling_weights: str | None = None
    missing: Any = None
    success: Any = None
    categories: Sequence[Any] | None = None
    density: str | None = None
    fixed: Mapping[str, float] | None = None
    anchors: Any = None  # `Anchors`, once the call has begun
    equal: Sequence[Any] | None = None
    priors: Mapping[str, Any] | None = None
    start: Mapping[str, float] | None = None
    control: Mapping[str, Any] | None = None
    progress: bool | None = None

    def __post_init__(self) -> None:
        for key in ("model", "family", "fixed", "priors", "start", "control"):
            if hasattr(given := getattr(self, key), "items"):  # a Series has no truth value
                object.__setattr__(self, key, dict(given.items()))
        methods = METHODS if self.irt else ("laplace",)
        object.__setattr__(self, "method", choice(self.method, methods, "method"))
        if self.density is not None:
            density = choice(self.density, ("normal", *SHAPES), "density")
            object.__setattr__(self, "density", None if density == "normal" else density)
        if self.density is not None and self.method == "laplace":
            raise GlmmirtError("density= needs the lattice, so it cannot go with method='laplace'.")
        if not isinstance(self.nAGQ, Real) or self.nAGQ not in range(1, 101):
            raise GlmmirtError(f"nAGQ must be a whole number from 1 to 100, not {self.nAGQ!r}.")
        object.__setattr__(self, "nAGQ", int(self.nAGQ))
        if (self.irt and self.nAGQ != 1) or (not self.irt and self.model is not None):
            raise GlmmirtError("nAGQ= belongs to glmer(), and model= to irt().")
        if self.anchors is not None and not self.irt:
            raise GlmmirtError("anchors= belongs to irt().")
        for key in ("item", "person", "person_weights", "sampling_weights"):
            if not isinstance(getattr(self, key), str | None):
                raise GlmmirtError(f"{key}= must be the name of a column.")
        if self.person_weights and self.sampling_weights:
            raise GlmmirtError("Give person_weights or sampling_weights, not both.")
        if self.item is not None and self.item == self.person:
            raise GlmmirtError(f"item= and person= both name '{self.item}'.")

    @property
    def by_person(self) -> str | None:
        """The column of weights for persons, of either kind."""
        return self.person_weights or self.sampling_weights

    @property
    def needs_items(self) -> bool:
        """Whether the item column must be known, and is a factor whatever it holds."""
        return self.irt or hasattr(self.family, "items")

    def settings(self, defaults: Settings) -> Settings:
        """An estimator's default settings, a dataclass, with those of `control=` in their place."""
        given, known = self.by_name("control"), [field.name for field in fields(defaults)]
        for key in given.keys() - known:
            has = f"It takes {listing(known)}." if known else "It takes none."
            raise GlmmirtError(f"method='{self.method}' has no control '{key}'. {has}")
        return replace(defaults, **given)

    def by_name(self, argument: str) -> dict[str, Any]:
        """`fixed`, `priors` or `start`, with {"b": {"q1": 0}} spelt out as {"b[q1]": 0}."""
        given = getattr(self, argument)
        if given is not None and not hasattr(given, "items"):
            raise GlmmirtError(f"{argument}= must map names to values, as in {{'sd(id)': ...}}.")
        flat: dict[str, Any] = {}
        for key, value in ({} if given is None else given).items():
            if hasattr(value, "items"):
                flat |= {f"{key}[{label(item)}]": own for item, own in value.items()}
            else:
                flat[str(key)] = value
        return flat

    def models(self, items: Sequence[str]) -> list[Named]:
        """The named model of each item."""
        model = "Rasch" if self.model is None else self.model
        return [named(text) for text in _by_item(model, items, "model")]

    def families(self, items: Sequence[str]) -> tuple[list[str], str]:
        """The kind of each item, and the link."""
        kinds, links = [], {None if self.link is None else str(self.link).strip().casefold()}
        families = _by_item(self.family, items, "family")
        for model, given in zip(self.models(items), families, strict=True):
            kind, link = (None, None) if given is None else _family(given)
            if kind and model.family not in (None, kind):
                raise GlmmirtError(
                    f"model= implies the {model.family} family, but family= is {kind}."
                )
            kinds.append(kind or model.family or "binomial")
            links.add(link)
        if "poisson" in kinds and set(kinds) != {"poisson"}:
            raise GlmmirtError("Counts cannot be mixed with categories in one model.")
        return kinds, _link(sorted(link for link in links if link is not None), kinds)


def _link(given: list[str], kinds: list[str]) -> str:
    """The one link that the arguments give, or the families' default."""
    if len(given) > 1:
        raise GlmmirtError(f"A model has one link, but the arguments give {listing(given)}.")
    allowed = ["log"] if "poisson" in kinds else ["logit"] if "adjacent" in kinds else list(LINKS)
    link = (given or allowed)[0]
    if link not in allowed:
        raise GlmmirtError(f"This family has no link '{link}'. Choose from {listing(allowed)}.")
    return link


def _by_item(given: Any, items: Sequence[str], what: str) -> list[Any]:
    if not hasattr(given, "items"):
        return [given] * len(items)
    by_label = {label(key): value for key, value in given.items()}
    if unknown := sorted(by_label.keys() - items):
        raise GlmmirtError(f"{what}= names no item in '{unknown[0]}'.{nearest(unknown[0], items)}")
    if absent := [item for item in items if item not in by_label]:
        raise GlmmirtError(f"{what}= says nothing of the items {listing(absent)}.")
    return [by_label[item] for item in items]


def _family(given: Any) -> tuple[str, str | None]:
    """The kind and link of a family's name, or of one of statsmodels' families."""
    if isinstance(given, str):
        kind, link = given.strip().casefold(), None
    else:
        own = getattr(given, "link", None) if not isinstance(given, type) else None
        kind = (given if isinstance(given, type) else type(given)).__name__.casefold()
        link = None if own is None else type(own).__name__.casefold()
    return choice(kind, FAMILIES, "family"), link
