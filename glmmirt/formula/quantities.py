"""The names by which `fixed=`, `equal=`, `start=` and `priors=` refer to parameters.

A name is one of `tidy()`'s, or an IRT parameter such as a[q3], b2[q3] or a bare c, perhaps inside
log() or logit(). Each is a ratio of two linear forms in theta, on some scale, so that fixing one
is a linear equation: b = 0.5 is intercept + 0.5 * slope = 0.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from glmmirt.arrays import Array
from glmmirt.data.labels import label
from glmmirt.errors import GlmmirtError, nearest
from glmmirt.formula.dimensions import Dimensions
from glmmirt.formula.items import item_sample, measurement_channels
from glmmirt.formula.parameters import CONSTANT, Parameters
from glmmirt.likelihood.quadratic import Form, Product

_SCALED = re.compile(r"(log|logit)\((.*)\)", re.DOTALL)
_IRT = re.compile(r"([abcd])([0-9]{0,3})(?:\[(.*)\])?", re.DOTALL)
STEPS = {"log": np.exp, "logit": special.expit, "expit": special.logit}  # and how to undo each


@dataclass(frozen=True)
class Quantity:
    """`steps` applied in turn to top / bottom, for each of one or more rows."""

    key: str
    top: Form  # in phi, whose first entries are 1 and theta
    bottom: Form
    steps: tuple[str, ...] = ()

    @classmethod
    def of(cls, key: str, parameters: Array) -> Quantity:
        """Entries of theta as they stand."""
        ones = np.ones(parameters.size)
        return cls(key, Form(1 + parameters[:, None], ones[:, None]), Form.constant(ones))

    def expressions(self, form: Form) -> list[dict[int, float]]:
        """Each row of a form as a mapping from positions in theta."""
        rows: list[dict[int, float]] = [{} for _ in form.index]
        for row, entry in zip(*np.nonzero(form.value), strict=True):
            k = int(form.index[row, entry]) - 1
            rows[row][k] = rows[row].get(k, 0.0) + form.value[row, entry]
        return rows

    def equations(self, value: object) -> list[dict[int, float]]:
        """The equations which say that the quantity has this value."""
        if isinstance(value, str) or not isinstance(value, int | float | np.number):
            raise GlmmirtError(f"The value of '{self.key}' must be a number, not {value!r}.")
        ratio = float(value)
        with np.errstate(over="ignore"):
            for step in reversed(self.steps):
                ratio = float(STEPS[step](ratio))
        if not np.isfinite(ratio):
            raise GlmmirtError(f"'{self.key}' cannot be {value}.")
        moved = self.bottom.times(np.full(len(self.top.index), -ratio))
        return self.expressions(Form.sum([self.top, moved], 0))

    @property
    def parameters(self) -> set[int]:
        """The entries of theta that it is made of."""
        return set((self.top.index[self.top.value != 0] - 1).tolist()) - {CONSTANT}


class Quantities:
    """Looks names up."""

    def __init__(self, dimensions: Dimensions, parameters: Parameters) -> None:
        self.dimensions, self.design, self.parameters = dimensions, dimensions.design, parameters
        self.settled: dict[str, set[str]] = {}  # by letter, the items whose named model fixes it

    def __getitem__(self, key: object) -> Quantity:
        text = str(key).strip()
        scale: tuple[str, ...] = ()
        if text not in self._position and (scaled := _SCALED.fullmatch(text)):
            text, scale = scaled[2].strip(), (scaled[1],)
        if text in self._position or text == "sd":
            sds = np.flatnonzero(self.parameters.kinds == "sd")
            chosen = np.array([self._position[text]]) if text in self._position else sds
            top, bottom = Quantity.of(text, chosen).top, None
            steps: tuple[str, ...] = ("logit",) * bool(self.parameters.probability[chosen].any())
        elif found := _IRT.fullmatch(text):
            top, bottom, steps = self._of_items(text, found[1], found[2], found[3])
        else:
            raise GlmmirtError(
                f"There is no parameter '{text}'.{nearest(text, self._position)} Use a name from "
                "tidy(), or one such as a[item], b[item], c or d."
            )
        steps = () if (*steps, *scale) == ("expit", "logit") else (*steps, *scale)
        return Quantity(str(key), top, bottom or Form.constant(np.ones(len(top.index))), steps)

    @cached_property
    def _position(self) -> dict[str, int]:
        return {name: k for k, name in enumerate(self.parameters.names)}

    @cached_property
    def _items(self) -> tuple[dict[str, int], list[Product], list[Form], list[Form]]:
        sample, labels = item_sample(self.design)
        channels = measurement_channels(self.dimensions, sample, np.arange(sample.size), {})
        return {label(value): k for k, value in enumerate(labels.tolist())}, *channels

    def _of_items(
        self, text: str, letter: str, number: str, item: str | None
    ) -> tuple[Form, Form | None, tuple[str, ...]]:
        position, offset, extras, slopes = self._items
        family, settled = self.design.family, self.settled.get(letter, ())
        rows = np.array([k for own, k in position.items() if own not in settled], np.intp)
        if item is not None:
            if item not in position:
                raise GlmmirtError(f"'{text}': there is no item '{item}'.{nearest(item, position)}")
            if any(term.group == (self.design.roles.item,) for term in self.design.terms):
                raise GlmmirtError(f"'{text}': a random item has no parameters of its own.")
            rows = np.array([position[item]])
        if letter in "cd":
            if number or not family.asymptotes:
                raise GlmmirtError(f"'{text}' is an asymptote, which this model does not have.")
            channel = 1 + "cd".index(letter)
            return extras[channel - 1][rows], None, ("expit",) * (channel in self.design.logistic)
        if letter == "a":
            return _stack(_numbered(slopes, number, text), rows, text), None, ()
        if len(slopes) != 1 or any(right is not None and right.value.any() for _, right in offset):
            raise GlmmirtError(f"'{text}': b needs one trait, and no item terms in its formula.")
        easiness = offset[0][0].times(-np.ones(len(position)))
        if self.design.thresholds is None:
            return _numbered([easiness], number, text)[0][rows], slopes[0][rows], ()
        first = 2 * family.asymptotes
        tops, bottoms = [], []
        for tau in _numbered(_own_steps(extras[first : first + family.thresholds]), number, text):
            present = rows[tau.index[rows, 0] > 0]
            tops.append(Form.sum([tau, easiness], 0)[present])
            bottoms.append(slopes[0][present])
        if not number:  # a binary item among ordinal ones has a plain b
            binary = rows[~np.any([tau.index[rows, 0] for tau in extras[first:]], axis=0)]
            tops.append(Form.sum([Form.constant(np.zeros(len(position))), easiness], 0)[binary])
            bottoms.append(slopes[0][binary])
        if not sum(len(top.index) for top in tops):
            raise GlmmirtError(f"'{text}': the item has no such threshold in these data.")
        return _join(tops), _join(bottoms), ()


def _own_steps(thresholds: list[Form]) -> list[Form]:
    """Each threshold's parameter, without the constant of a gap. The steps across unused
    categories share one, which goes by the number of the last, as in `item_params`."""
    index = np.column_stack([tau.index[:, 0] for tau in thresholds])
    index[:, :-1] *= index[:, :-1] != index[:, 1:]
    return [Form(own[:, None], 1.0 * (own[:, None] > 0)) for own in index.T]


def _numbered(forms: list[Form], number: str, text: str) -> list[Form]:
    if not forms or (number and not 1 <= int(number) <= len(forms)):
        raise GlmmirtError(f"This model has no '{text}'.")
    return [forms[int(number) - 1]] if number else forms


def _stack(forms: list[Form], rows: Array, text: str) -> Form:
    """These rows of each form, less those that are zero by structure."""
    joined = _join([form[rows[form.value[rows].any(1)]] for form in forms])
    if not len(joined.index):
        raise GlmmirtError(f"'{text}' is 0 by the model's structure.")
    return joined


def _join(forms: list[Form]) -> Form:
    width = max(form.index.shape[1] for form in forms)

    def padded(array: Array) -> Array:
        return np.pad(array, ((0, 0), (0, width - array.shape[1])))

    return Form(
        np.vstack([padded(f.index) for f in forms]), np.vstack([padded(f.value) for f in forms])
    )
