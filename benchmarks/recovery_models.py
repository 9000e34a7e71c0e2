"""The recovery study's designs, simulated from their equations without glmmirt.

Sizes and true values were fixed before any coverage was computed. Do not tune them to a result.
Arrays have persons in rows and items in columns.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Truth = dict[str, float]

ITEMS = "y ~ 0 + item + "
TRAIT = "; theta ~ (1 | id)"
RASCH = ITEMS + "(1 | id)"
SLOPES = ITEMS + "item:theta"
STEPS = ("0|1", "1|2", "2|3")
SPARSE_SD = 2


@dataclass(frozen=True)
class Sample:
    """One data set, the call that fits it, and true values under the names of `Fit.tidy`."""

    formula: str
    data: pd.DataFrame
    truth: Truth
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Design:
    """A model at a size. `draw` takes a generator and the numbers of persons and items."""

    draw: Callable[[Generator, int, int], Sample]
    persons: int
    items: int

    def sample(self, rng: Generator) -> Sample:
        return self.draw(rng, self.persons, self.items)


def logistic(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def logit(p: Array) -> Array:
    return np.log(p / (1 - p))


def answers(
    rng: Generator, eta: Array, lower: Array | float = 0, upper: Array | float = 1
) -> Array:
    return (rng.random(eta.shape) < lower + (upper - lower) * logistic(eta)).astype(int)


def normal(rng: Generator, n: int, sd: float = 1) -> Array:
    """One effect for each person, as a column."""
    return rng.normal(0, sd, (n, 1))


def correlated(rng: Generator, n: int, correlation: float) -> Array:
    """Two standard normal columns."""
    first = normal(rng, n)
    return np.hstack([first, correlation * first + normal(rng, n, np.sqrt(1 - correlation**2))])


def halves(n: int) -> Array:
    """A column of alternating 0 and 1."""
    return np.arange(n)[:, None] % 2


def schools(rng: Generator, n: int, size: int, sd: float) -> tuple[Array, Array]:
    """Each person's school and its effect."""
    school = np.arange(n) // size
    return school[:, None], normal(rng, n // size, sd)[school]


def item_values(k: int) -> tuple[Array, Array]:
    """The usual intercepts and slopes."""
    return np.linspace(-1, 1, k), np.resize([1.0, 1.6, 1.2, 1.8, 1.4], k)


def long(y: Array, **columns: ArrayLike) -> pd.DataFrame:
    """One row for each answer. Further columns broadcast against `y`."""
    person, item = np.indices(y.shape)
    columns = {"y": y, "id": person, "item": item, **columns}
    return pd.DataFrame({name: np.broadcast_to(x, y.shape).ravel() for name, x in columns.items()})


def named(pattern: str, values: Array, where: Array | bool = True) -> Truth:
    """Values by name, with each one's position put into the pattern."""
    chosen = np.flatnonzero(np.broadcast_to(where, values.shape))
    return {pattern.format(j): float(values[j]) for j in chosen}


def two_pl_truth(d: Array, a: Array) -> Truth:
    return named("item{}", d) | named("item{}:theta", a)


def rasch(rng: Generator, n: int, k: int, common_slope: bool = False) -> Sample:
    d, _ = item_values(k)
    data = long(answers(rng, d + normal(rng, n, 1.3)))
    formula, scale = (ITEMS + "theta" + TRAIT, "theta") if common_slope else (RASCH, "sd(id)")
    return Sample(formula, data, named("item{}", d) | {scale: 1.3})


def two_pl(rng: Generator, n: int, k: int) -> Sample:
    d, a = item_values(k)
    return Sample(SLOPES + TRAIT, long(answers(rng, d + a * normal(rng, n))), two_pl_truth(d, a))


def asymptote(name: str, form: str, x: Array) -> tuple[Array, str, Truth]:
    """An asymptote's value for each item, its formula and its true coefficients."""
    first, second = (0.2, 0.25) if name == "lower" else (0.9, 0.85)
    values = np.where(x & (form != "common"), second, first)
    base, other = logit(np.array([first, second]))
    intercept = {f"{name}~(Intercept)": base}
    right, truth = {
        "free": ("~ 0 + item", named(name + "~item{}", logit(values))),
        "common": ("~ 1", intercept),
        "covariate": ("~ x", intercept | {f"{name}~x": other - base}),
        "column": ("= 1 / options" if name == "lower" else "= ceiling", {}),
    }[form]
    return values, f"; {name} {right}", truth


def asymptotes(rng: Generator, n: int, k: int, form: str, four: bool) -> Sample:
    """Steep items near the middle of the trait, so that many persons are on each plateau."""
    a, x = np.resize([2.5, 3.0, 2.75], k), np.arange(k) % 2
    d = -a * np.linspace(-0.3, 0.5, k)
    lower, low_formula, low_truth = asymptote("lower", form, x)
    upper, up_formula, up_truth = asymptote("upper", form, x) if four else (np.ones(k), "", {})
    y = answers(rng, d + a * normal(rng, n), lower, upper)
    _, first, count = np.unique(y @ 2 ** np.arange(k), return_index=True, return_counts=True)
    return Sample(
        SLOPES + TRAIT + low_formula + up_formula,
        long(y[first], count=count[:, None], x=x, options=1 / lower, ceiling=upper),
        two_pl_truth(d, a) | low_truth | up_truth,
        {"person_weights": "count"},
    )


def lltm(rng: Generator, n: int, k: int) -> Sample:
    x, z = np.arange(k) % 2, np.linspace(-1, 1, k)
    eta = -0.3 + 0.6 * x - 0.5 * z + rng.normal(0, 0.6, k) + normal(rng, n, 1.2)
    truth = {"(Intercept)": -0.3, "x": 0.6, "z": -0.5, "sd(id)": 1.2, "sd(item)": 0.6}
    return Sample("y ~ x + z + (1 | id) + (1 | item)", long(answers(rng, eta), x=x, z=z), truth)


def slope_covariate(rng: Generator, n: int, k: int) -> Sample:
    d, _ = item_values(k)
    x = np.arange(k) % 2
    data = long(answers(rng, d + (1 + 0.6 * x) * normal(rng, n)), x=x)
    truth = named("item{}", d) | {"theta": 1, "theta:x": 0.6}
    return Sample(ITEMS + "theta + x:theta" + TRAIT, data, truth)


def latent_regression(rng: Generator, n: int, k: int) -> Sample:
    d, a = item_values(k)
    x = normal(rng, n)
    data = long(answers(rng, d + a * (0.5 * x + normal(rng, n))), x=x)
    return Sample(SLOPES + "; theta ~ x + (1 | id)", data, two_pl_truth(d, a) | {"theta~x": 0.5})


def multilevel(rng: Generator, n: int, k: int) -> Sample:
    d, a = item_values(k)
    school, effect = schools(rng, n, 10, 0.6)
    data = long(answers(rng, d + a * (effect + normal(rng, n))), school=school)
    truth = two_pl_truth(d, a) | {"sd(school)": 0.6}
    return Sample(SLOPES + "; theta ~ (1 | school/id)", data, truth)


def two_groups(rng: Generator, n: int) -> tuple[Array, Array, str, Truth]:
    """Each person's group and trait, the trait's formula and its true values."""
    g = halves(n)
    theta = 0.5 * g + np.where(g, 1.3, 1) * normal(rng, n)
    truth = {"theta~gM": 0.5, "sd(id: gM)": 1.3}
    return np.where(g, "M", "F"), theta, "; theta ~ g + diag(0 + g | id)", truth


def groups(rng: Generator, n: int, k: int) -> Sample:
    d, a = item_values(k)
    g, theta, trait, truth = two_groups(rng, n)
    data = long(answers(rng, d + a * theta), g=g)
    return Sample(SLOPES + trait, data, two_pl_truth(d, a) | truth)


def dif(rng: Generator, n: int, k: int) -> Sample:
    d, a = item_values(k)
    g = halves(n)
    shifted = g * (np.arange(k) == 2)
    eta = d - 0.5 * shifted + (a + 0.4 * shifted) * (0.5 * g + normal(rng, n))
    return Sample(
        SLOPES + " + dif + dif:theta; theta ~ g + (1 | id)",
        long(answers(rng, eta), g=g, dif=shifted),
        two_pl_truth(d, a) | {"dif": -0.5, "theta:dif": 0.4, "theta~g": 0.5},
    )


def dimensions(rng: Generator, n: int, k: int, guessing: bool = False) -> Sample:
    """Two correlated traits; with `guessing`, a known lower asymptote and a latent regression."""
    d, a = item_values(k)
    dim, x = np.arange(k) % 2, halves(n)
    theta, truth = correlated(rng, n, 0.5)[:, dim], two_pl_truth(d, a)
    truth["cor(id: dimA, dimB)"] = 0.5
    formula = SLOPES + "; theta ~ (0 + dim | id)"
    if guessing:
        theta += 0.5 * x
        # One coefficient acts on both traits, which identifies the second SD.
        truth |= {"theta~x": 0.5, "sd(id: dimB)": 1}
        formula += " + x; lower = 0.2"
    y = answers(rng, d + a * theta, 0.2 * guessing)
    return Sample(formula, long(y, dim=np.where(dim, "B", "A"), x=x), truth)


def cross_loadings(rng: Generator, n: int, k: int) -> Sample:
    """The last two items load on both traits."""
    d, a = item_values(k)
    both, odd = np.arange(k) >= k - 2, np.arange(k) % 2 == 1
    q1, q2 = both | ~odd, both | odd
    a = np.where(both, 0.6 * a, a)
    eta = d + correlated(rng, n, 0.4) @ (a * [q1, q2])
    truth = named("item{}", d) | named("item{}:q1:f1", a, q1) | named("item{}:q2:f2", a, q2)
    return Sample(
        ITEMS + "item:q1:f1 + item:q2:f2; f1 + f2 ~ (1 | id)",
        long(answers(rng, eta), q1=q1.astype(int), q2=q2.astype(int)),
        truth | {"cor(id: f1, f2)": 0.4},
    )


def three_testlets(rng: Generator, n: int, k: int, bifactor: bool = False) -> Sample:
    """Three testlets, with slopes of their own or with the general ones."""
    d, a = item_values(k)
    testlet = np.arange(k) % 3
    general, specific = normal(rng, n), rng.normal(size=(n, 3))[:, testlet]
    if bifactor:
        s = np.resize([1.3, 1.1], k)
        formula = ITEMS + "item:g + item:s; g ~ (1 | id); s ~ diag(0 + testlet | id)"
        truth = named("item{}", d) | named("item{}:g", a) | named("item{}:s", s)
    else:
        sd = np.array([0.7, 0.8, 0.9])
        s = a * sd[testlet]
        formula = SLOPES + TRAIT + " + diag(0 + testlet | id)"
        truth = two_pl_truth(d, a) | named("sd(id.1: testletT{})", sd)
    y = answers(rng, d + a * general + s * specific)
    return Sample(formula, long(y, testlet=np.array(["T0", "T1", "T2"])[testlet]), truth)


def random_items(rng: Generator, k: int) -> tuple[Array, Array, Truth]:
    """Intercepts and slopes drawn afresh, and their population's values."""
    u = correlated(rng, k, 0.3)
    truth = {
        "(Intercept)": -0.2,
        "theta": 1.5,
        "sd(item: (Intercept))": 0.8,
        "sd(item: theta)": 0.5,
        "cor(item: (Intercept), theta)": 0.3,
    }
    return -0.2 + 0.8 * u[:, 0], 1.5 + 0.5 * u[:, 1], truth


def random_slopes(rng: Generator, n: int, k: int) -> Sample:
    d, a, truth = random_items(rng, k)
    data = long(answers(rng, d + a * normal(rng, n)))
    return Sample("y ~ theta + (1 + theta | item)" + TRAIT, data, truth)


def schools_3pl(rng: Generator, n: int, k: int) -> Sample:
    """A 3PL with a latent regression, schools and random items."""
    d, a, truth = random_items(rng, k)
    x, (school, effect) = halves(n), schools(rng, n, 8, 0.6)
    y = answers(rng, d + a * (0.5 * x + effect + normal(rng, n)), 0.2)
    return Sample(
        "y ~ theta + (1 + theta | item); theta ~ x + (1 | school/id); lower ~ 1",
        long(y, x=x, school=school),
        truth | {"theta~x": 0.5, "sd(school)": 0.6, "lower~(Intercept)": np.log(0.2 / 0.8)},
    )


def ordinal(rng: Generator, n: int, k: int, model: str, grouped: bool = False) -> Sample:
    """Four categories, with thresholds that sum to 0 in each item."""
    d, a = item_values(k)
    tau = np.outer(np.ones(k) if model == "RSM" else np.linspace(0.8, 1.2, k), [-1.3, 0.2, 1.1])
    g, theta, trait, truth = two_groups(rng, n) if grouped else (0, normal(rng, n), TRAIT, {})
    if model in ("RSM", "PCM"):
        formula, eta = ITEMS + "offset(theta)", d + 1.2 * theta
        truth |= named("item{}", d) | {"sd(id)": 1.2}
    else:
        formula, eta = SLOPES, d + a * theta
        truth |= two_pl_truth(d, a)
    for step, values in zip(STEPS, tau.T, strict=True):
        truth |= {step: values[0]} if model == "RSM" else named("item{}:" + step, values)
    if model == "GRM":
        at_most = logistic(tau - eta[..., None])
    else:
        odds = np.exp(np.cumsum(eta[..., None] - tau, axis=2))
        running = np.cumsum(np.insert(odds, 0, 1, axis=2), axis=2)
        at_most = running[..., :-1] / running[..., -1:]
    y = (rng.random((n, k, 1)) > at_most).sum(axis=2)
    formula += trait + "; threshold ~ " + ("1" if model == "RSM" else "item")
    family = "cumulative" if model == "GRM" else "adjacent"
    return Sample(formula, long(y, g=g), truth, {"family": family})


def sparse(rng: Generator, n: int, k: int) -> Sample:
    """Each person answers four of the random items."""
    item = rng.random((n, k)).argsort(axis=1)[:, :4]
    y = answers(rng, rng.normal(size=k)[item] + normal(rng, n, SPARSE_SD))
    return Sample("y ~ 1 + (1 | id) + (1 | item)", long(y, item=item), {"sd(id)": SPARSE_SD})


SPARSE = Design(sparse, 10_000, 100)

DESIGNS = {
    "rasch": Design(rasch, 1000, 8),
    "1pl": Design(partial(rasch, common_slope=True), 1000, 8),
    "2pl": Design(two_pl, 1000, 8),
    **{
        f"{3 + four}pl_{form}": Design(
            partial(asymptotes, form=form, four=four), 300_000 if form == "free" else 20_000, 8
        )
        for four in (False, True)
        for form in ("free", "common", "covariate", "column")
    },
    "lltm_error": Design(lltm, 200, 50),
    "slope_covariate": Design(slope_covariate, 1000, 8),
    "latent_regression": Design(latent_regression, 600, 8),
    "multilevel": Design(multilevel, 600, 6),
    "groups": Design(groups, 1500, 6),
    "dif": Design(dif, 2000, 6),
    "dimensions": Design(dimensions, 2000, 8),
    "cross_loadings": Design(cross_loadings, 3000, 8),
    "bifactor": Design(partial(three_testlets, bifactor=True), 10_000, 9),
    "testlet": Design(three_testlets, 4000, 9),
    "random_slopes": Design(random_slopes, 250, 40),
    **{
        model.lower(): Design(partial(ordinal, model=model), 1000, 5)
        for model in ("RSM", "PCM", "GPCM", "GRM")
    },
    "3pl_regression_schools_random_items": Design(schools_3pl, 240, 40),
    "grm_groups": Design(partial(ordinal, model="GRM", grouped=True), 1000, 5),
    "3pl_dimensions_regression": Design(partial(dimensions, guessing=True), 4000, 8),
}
