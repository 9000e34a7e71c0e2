"""The values of expressions such as ``scale(x)`` or ``as.numeric(item == "q3")``, by R's rules.

Only the functions in `FUNCTIONS` exist. Each row stands for `counts` rows of the data, so whatever
is learnt from the data is weighted. It is kept in `state` under the expression's text, and reused
from there: that is how new data get the transforms of the fit.

Where R would go on with something that is rarely meant (recycling, a factor's codes in `ifelse`,
missing values from a misspelt level), this module stops and points at the place.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.data.labels import label, sort_levels
from glmmirt.errors import listing, nearest
from glmmirt.formula import bases
from glmmirt.formula.syntax import COMPARISONS, Node
from glmmirt.limits import MAX_BASIS_COLUMNS, MAX_RANGE_LENGTH

#: The key of `state` that, when true, lets factors take levels that the fit did not see.
NEW_LEVELS = "*new levels*"

_ARITHMETIC: dict[str, np.ufunc] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
    "%/%": np.floor_divide,
}
_RELATIONS: dict[str, np.ufunc] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
_MATHS: dict[str, np.ufunc] = {
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
}


def check_functions(node: Node) -> None:
    """Refuse an expression that calls anything outside `FUNCTIONS`."""
    for part in node.walk():
        if part.kind == "call" and part.value not in FUNCTIONS:
            if part.value in ("offset", "diag"):
                raise part.error(f"{part.value}() must be a term of its own.")
            hint = nearest(part.value, (*FUNCTIONS, "offset", "diag"))
            hint = hint or f" The functions are {', '.join(FUNCTIONS)}."
            raise part.error(f"Unknown function '{part.value}'.{hint}")


def evaluate(
    node: Node, columns: Mapping[str, pd.Series], state: dict[str, Any], counts: np.ndarray
) -> pd.Series | pd.DataFrame:
    """The value of `node` in each row.

    Parameters
    ----------
    node : The expression.
    columns : Numeric, boolean or categorical columns without missing values. A categorical that
        stands for text has ``attrs["text"]`` set.
    state : What was learnt from the data, as plain JSON values. Missing entries are added.
    counts : The number of data rows that each row stands for.

    Returns
    -------
    A numeric, boolean or categorical Series, or a frame whose column names are R's suffixes.
    Results that are not finite are returned as they are.
    """
    check_functions(node)
    context = _Context(columns, state, np.asarray(counts, dtype=float))
    with np.errstate(all="ignore"):
        value = context.value(node)
    if value.names:
        return pd.DataFrame(value.data, columns=value.names)
    data = context.rows(value).data
    if value.levels is None:
        return pd.Series(data)
    levels = pd.Index(value.levels, dtype=str)
    series = pd.Series(pd.Categorical.from_codes(data, levels, ordered=value.ordered))
    if value.text:
        series.attrs["text"] = True
    return series


@dataclass(frozen=True)
class _Value:
    """Numbers, logicals, or codes into `levels`; a matrix if it has column `names`.

    A `constant` has a length of its own; anything else has one entry for each row. A logical that
    is undecided in some row is held as 0, 1 and NaN.
    """

    node: Node
    data: np.ndarray
    constant: bool = False
    levels: list[str] | None = None
    ordered: bool = False
    text: bool = False
    names: list[str] | None = None

    def numbers(self) -> np.ndarray:
        if self.levels is not None:
            kind = "text" if self.text else "a factor"
            raise self.node.error(f"{self.node.text} is {kind}, but numbers are needed here.")
        return self.data.astype(float)

    def factor(self) -> tuple[np.ndarray, list[str]]:
        """Codes and levels; numbers become levels in rising order."""
        if self.levels is not None:
            return self.data, self.levels
        if np.isnan(self.data).any():
            raise self.node.error(f"{self.node.text} is not a number (NaN) in some rows.")
        distinct, codes = np.unique(self.data, return_inverse=True)
        merged, levels = pd.factorize(np.array([label(x) for x in distinct], dtype=object))
        return merged[codes], list(levels)

    def labels(self) -> np.ndarray:
        codes, levels = self.factor()
        return np.array(levels, dtype=object)[codes]

    def used_levels(self) -> list[str]:
        codes, levels = self.factor()
        return [levels[code] for code in np.unique(codes)]

    def fixed(self, wanted: str) -> _Value:
        if not self.constant:
            raise self.node.error(f"This must be {wanted}, written in the formula.")
        return self

    def switch(self) -> bool:
        if not self.constant or self.data.dtype != bool or len(self.data) != 1:
            raise self.node.error("This must be TRUE or FALSE.")
        return bool(self.data[0])

    def finite(self, wanted: str, length: int | None = None) -> list[float]:
        numbers = self.fixed(wanted).numbers()
        if length not in (None, len(numbers)) or not np.isfinite(numbers).all():
            raise self.node.error(f"This must be {wanted}.")
        return [float(number) for number in numbers]

    def whole(self, least: int, most: int) -> int:
        wanted = f"a whole number from {least} to {most}"
        (number,) = self.finite(wanted, 1)
        if not number.is_integer() or not least <= number <= most:
            raise self.node.error(f"This must be {wanted}.")
        return int(number)


def _text(node: Node, labels: Iterable[str], constant: bool) -> _Value:
    every = list(labels)
    levels = sort_levels(set(every))
    return _Value(node, _positions(every, levels), constant, levels, text=True)


def _positions(labels: Iterable[str], levels: list[str]) -> np.ndarray:
    position = {level: i for i, level in enumerate(levels)}
    return np.array([position.get(text, -1) for text in labels], dtype=np.intp)


def _matrix(node: Node, data: np.ndarray) -> _Value:
    # R gives a single column no suffix.
    if data.shape[1] == 1:
        return _Value(node, data[:, 0])
    return _Value(node, data, names=[str(j + 1) for j in range(data.shape[1])])


def _logical(truth: np.ndarray, undecided: np.ndarray) -> np.ndarray:
    return np.where(undecided, np.nan, truth) if undecided.any() else truth


def _all_constant(*values: _Value) -> bool:
    """Whether an elementwise result is constant. Lengths that R would recycle are refused."""
    constant = all(value.constant for value in values)
    length = max(len(value.data) for value in values) if constant else 1
    for value in values:
        if value.constant and len(value.data) not in (1, length):
            raise value.node.error("One value is needed here. To match any of several, use %in%.")
    return constant


def _check_labels(wanted: _Value, owner: _Value) -> None:
    _, levels = owner.factor()
    known = set(levels)
    for text in wanted.labels():
        if text not in known:
            hint = nearest(text, levels) or f" Its levels are {listing(levels)}."
            raise wanted.node.error(f"{owner.node.text} has no level '{text}'.{hint}")


@dataclass(frozen=True)
class _Context:
    columns: Mapping[str, pd.Series]
    state: dict[str, Any]
    counts: np.ndarray

    def value(self, node: Node) -> _Value:
        first, steps = node.chain()
        value = self.operand(first)
        for step in steps:
            value = self.binary(step, _single(value), _single(self.value(step.args[1])))
        return value

    def operand(self, node: Node) -> _Value:
        match node.kind:
            case "name":
                return self.column(node)
            case "number":
                digits = node.value.removesuffix("L")
                exact = digits.isdigit() and int(digits) < 2**63
                return _Value(node, np.array([int(digits) if exact else float(digits)]), True)
            case "logical":
                return _Value(node, np.array([node.value.startswith("T")]), True)
            case "string":
                return _text(node, [node.value], constant=True)
            case "paren":
                return self.value(node.args[0])
            case "call":
                return self.call(node)
        inner = _single(self.value(node.args[0]))
        x = inner.numbers()
        if node.value == "!":
            return _Value(node, _logical(x == 0, np.isnan(x)), inner.constant)
        return _Value(node, -x if node.value == "-" else x, inner.constant)

    def column(self, node: Node) -> _Value:
        if node.value not in self.columns:
            raise node.error(f"No column '{node.value}'.{nearest(node.value, self.columns)}")
        series = self.columns[node.value]
        if not isinstance(series.dtype, pd.CategoricalDtype):
            return _Value(node, series.to_numpy())
        return _Value(
            node,
            series.cat.codes.to_numpy(dtype=np.intp),
            levels=[label(level) for level in series.cat.categories],
            ordered=bool(series.cat.ordered),
            text=bool(series.attrs.get("text")),
        )

    def call(self, node: Node) -> _Value:
        if node.value in ("c", "cbind", "I"):
            if not node.args or (node.value == "I" and len(node.args) > 1):
                amount = "one argument" if node.value == "I" else "at least one argument"
                raise node.error(f"{node.value}() takes {amount}.")
            values = [self.value(arg) for arg in node.args]
            if node.value == "I":
                return values[0]
            return (_combine if node.value == "c" else _cbind)(self, node, values)
        function, required, optional = _SIGNATURES[node.value]
        arguments = _match_arguments(node, required.split(), optional.split())
        given = {name.replace(".", "_").lower(): self.value(arg) for name, arg in arguments.items()}
        return function(self, node, **{name: _single(value) for name, value in given.items()})

    def binary(self, node: Node, left: _Value, right: _Value) -> _Value:
        if node.value == "%in%":
            return _Value(node, self.membership(node, left, right), left.constant)
        if node.value == ":":
            return _range(node, left, right)
        constant = _all_constant(left, right)
        if node.value in COMPARISONS:
            return _Value(node, self.comparison(node, left, right), constant)
        if node.value in _ARITHMETIC:
            return _Value(node, _ARITHMETIC[node.value](left.numbers(), right.numbers()), constant)
        if node.value not in ("&", "|"):
            raise node.error(f"'{node.value}' cannot be used in an expression. For 'or', write |.")
        x, y = left.numbers(), right.numbers()
        # One true operand settles |, and one false operand settles &, even beside a NaN.
        either = node.value == "|"
        settled = (abs(x) > 0) | (abs(y) > 0) if either else (x == 0) | (y == 0)
        undecided = ~settled & (np.isnan(x) | np.isnan(y))
        return _Value(node, _logical(settled == either, undecided), constant)

    def comparison(self, node: Node, left: _Value, right: _Value) -> np.ndarray:
        relation = _RELATIONS[node.value]
        if left.levels is None and right.levels is None:
            undecided = np.isnan(left.data) | np.isnan(right.data)
            return _logical(relation(left.data, right.data), undecided)
        if node.value in ("==", "!="):
            self.check_spelling(node, left, right)
            return relation(left.labels(), right.labels())

        def order() -> list[str] | None:
            if left.text and right.text:
                return None
            scale, other = (left, right) if left.ordered else (right, left)
            comparable = other.constant or other.text or other.levels == scale.levels
            if not scale.ordered or not comparable:
                raise node.error(
                    f"'{node.value}' needs numbers, texts, or an ordered factor and a level."
                )
            _check_labels(other, scale)
            return scale.levels

        levels = self.learn(node, order) or sort_levels({*left.labels(), *right.labels()})
        ranks = [self.recode(side, levels, extend=False)[0] for side in (left, right)]
        return relation(*ranks)

    def membership(self, node: Node, left: _Value, right: _Value) -> np.ndarray:
        right.fixed('a list of values such as c("a", "b")')
        if left.levels is None and right.levels is None:
            return np.isin(left.data, right.data)
        self.check_spelling(node, left, right)
        codes, levels = left.factor()
        return (_positions(levels, right.used_levels()) >= 0)[codes]

    def check_spelling(self, node: Node, left: _Value, right: _Value) -> None:
        """A label that the fitted data lack is a typo; new data may well lack it."""
        if left.constant != right.constant and node.text not in self.state:
            _check_labels(*((left, right) if left.constant else (right, left)))
            self.state[node.text] = True

    def learn(self, node: Node, compute: Callable[[], Any]) -> Any:
        if node.text not in self.state:
            self.state[node.text] = compute()
        return self.state[node.text]

    def rows(self, value: _Value) -> _Value:
        """The value with one entry for each row."""
        if not value.constant:
            return value
        if len(value.data) != 1:
            raise value.node.error("This is a list of values; one value for each row is needed.")
        return replace(value, data=np.repeat(value.data, len(self.counts)), constant=False)

    def sample(self, value: _Value) -> tuple[np.ndarray, np.ndarray]:
        """The numbers to learn from, and their counts."""
        x = self.rows(value).numbers()
        usable = np.isfinite(x) & (self.counts > 0)
        if not usable.any():
            raise value.node.error(f"{value.node.text} has no finite values.")
        return x[usable], self.counts[usable]

    def recode(
        self, value: _Value, levels: list[str], extend: bool = True
    ) -> tuple[np.ndarray, list[str]]:
        """Codes into `levels`, and the levels with any new ones that are allowed at the end."""
        known = set(levels)
        unseen = [level for level in value.used_levels() if level not in known]
        if unseen and not (extend and self.state.get(NEW_LEVELS)):
            names = listing(f"'{level}'" for level in unseen)
            raise value.node.error(
                f"{value.node.text} has values that are not among its levels in the model: "
                f"{names}. The levels are {listing(levels)}."
            )
        codes, own = value.factor()
        return _positions(own, levels + unseen)[codes], levels + unseen


def _single(value: _Value) -> _Value:
    if value.names:
        raise value.node.error("This has several columns, so it can only be a term of its own.")
    return value


def _match_arguments(node: Node, required: list[str], optional: list[str]) -> dict[str, Node]:
    """Match by keyword, or a unique start of one, and then by position, as R does."""
    names = required + optional
    usage = f"{node.value}() takes {', '.join(names)}."
    matched: dict[str, Node] = {}
    for keyword, arg in node.arguments:
        if keyword is not None:
            candidates = [name for name in names if name.startswith(keyword)]
            if len(candidates) != 1:
                raise arg.error(f"Unknown argument '{keyword}'. {usage}")
            if candidates[0] in matched:
                raise arg.error(f"The argument '{candidates[0]}' is given twice.")
            matched[candidates[0]] = arg
    # R's factor() has `exclude` in fourth place, and its poly() has further variables in third.
    places = {"factor": 3, "poly": 2}.get(node.value)
    free = [name for name in names[:places] if name not in matched]
    unnamed = [arg for keyword, arg in node.arguments if keyword is None]
    if len(unnamed) > len(free):
        raise unnamed[len(free)].error(f"Too many arguments without a name. {usage}")
    matched.update(zip(free, unnamed, strict=False))
    for name in required:
        if name not in matched:
            raise node.error(f"The argument '{name}' is missing. {usage}")
    return matched


def _range(node: Node, left: _Value, right: _Value) -> _Value:
    if not (left.constant and right.constant):
        raise node.error("Inside a function, ':' makes a range such as 1:3, not an interaction.")
    (first,), (last,) = left.finite("a number", 1), right.finite("a number", 1)
    if abs(last - first) >= MAX_RANGE_LENGTH:
        raise node.error(f"A range can have at most {MAX_RANGE_LENGTH:,} values.")
    steps = np.arange(int(abs(last - first) + 1e-10) + 1)
    return _Value(node, first + np.sign(last - first) * steps, constant=True)


def _combine(_: _Context, node: Node, values: list[_Value]) -> _Value:
    if sum(len(value.fixed("a number or a string").data) for value in values) > MAX_RANGE_LENGTH:
        raise node.error(f"c() can have at most {MAX_RANGE_LENGTH:,} values.")
    if any(value.levels is not None for value in values):
        return _text(node, (text for value in values for text in value.labels()), constant=True)
    return _Value(node, np.concatenate([value.data for value in values]), constant=True)


def _cbind(context: _Context, node: Node, values: list[_Value]) -> _Value:
    data = np.column_stack([context.rows(_single(value)).numbers() for value in values])
    names = [key or (arg.value if arg.kind == "name" else "") for key, arg in node.arguments]
    # R leaves computed columns unnamed; here they get their position, so that names are distinct.
    names = [name or str(j + 1) for j, name in enumerate(names)]
    matrix = _matrix(node, data)
    return replace(matrix, names=names) if len(set(names)) == len(names) > 1 else matrix


def _maths(_: _Context, node: Node, x: _Value) -> _Value:
    return _Value(node, _MATHS[node.value](x.numbers()), x.constant)


def _log(_: _Context, node: Node, x: _Value, base: _Value | None = None) -> _Value:
    if base is None:
        return _Value(node, np.log(x.numbers()), x.constant)
    constant = _all_constant(x, base)
    numbers, radix = x.numbers(), base.numbers()
    # As in R, exact at the powers of 2 and 10.
    exact = [np.log2(numbers), np.log10(numbers)]
    data = np.select([radix == 2, radix == 10], exact, np.log(numbers) / np.log(radix))
    return _Value(node, data, constant)


def _ifelse(context: _Context, node: Node, test: _Value, yes: _Value, no: _Value) -> _Value:
    constant = _all_constant(test, yes, no)
    condition = test.numbers()
    if yes.levels is None and no.levels is None:
        chosen = np.where(condition != 0, yes.data, no.data)
        return _Value(node, _logical(chosen, np.isnan(condition)), constant)
    if np.isnan(condition).any():
        raise test.node.error("This condition is neither true nor false (NaN) in some rows.")

    def check() -> bool:
        for branch in (yes, no):
            if branch.levels is not None and not branch.text:
                raise branch.node.error(
                    "R's ifelse() would give this factor's codes, not its labels. "
                    "Use as.numeric() for the codes, or a text column for the labels."
                )
        return True

    context.learn(node, check)
    return _text(node, np.where(condition != 0, yes.labels(), no.labels()), constant)


def _factor(
    context: _Context,
    node: Node,
    x: _Value,
    levels: _Value | None = None,
    labels: _Value | None = None,
    ordered: _Value | None = None,
) -> _Value:
    x = context.rows(x)

    def learn() -> dict[str, Any]:
        if levels is not None:
            found = list(levels.fixed('a list of values such as c("a", "b")').labels())
            if len(set(found)) < len(found):
                raise levels.node.error("A level is listed twice.")
        else:
            found = x.factor()[1] if node.value == "as.factor" and not x.text else x.used_levels()
        is_ordered = ordered.switch() if ordered else x.ordered or node.value == "ordered"
        return {"levels": found, "ordered": is_ordered}

    learnt = context.learn(node, learn)
    codes, names = context.recode(x, learnt["levels"])
    if labels is not None:
        given = list(labels.fixed('a list of labels such as c("a", "b")').labels())
        count = len(learnt["levels"])
        if len(given) == 1 < count:
            given = [f"{given[0]}{k + 1}" for k in range(count)]
        if len(given) != count:
            raise labels.node.error(f"There are {len(given)} labels for {count} levels.")
        renamed = given + names[count:]
        names = list(dict.fromkeys(renamed))
        codes = _positions(renamed, names)[codes]
    return _Value(node, codes, levels=names, ordered=learnt["ordered"])


def _relevel(context: _Context, node: Node, x: _Value, ref: _Value) -> _Value:
    def learn() -> list[str]:
        if x.levels is None or x.ordered:
            raise x.node.error("relevel() needs an unordered factor. For numbers, use factor().")
        if ref.levels is None:
            first = x.levels[ref.whole(1, len(x.levels)) - 1]
        elif len(ref.fixed("a level").data) == 1:
            _check_labels(ref, x)
            first = ref.labels()[0]
        else:
            raise ref.node.error("This must be one level.")
        return [first, *(level for level in x.levels if level != first)]

    codes, levels = context.recode(context.rows(x), context.learn(node, learn))
    return _Value(node, codes, levels=levels)


def _as_numeric(context: _Context, node: Node, x: _Value) -> _Value:
    levels = context.learn(node, lambda: None if x.text else x.levels)
    if levels is not None:
        data = context.recode(x, levels)[0] + 1.0
    elif x.levels is None:
        data = x.numbers() if x.data.dtype == bool else x.data
    else:
        parsed = pd.to_numeric(np.array(x.levels, dtype=object), errors="coerce")
        data = parsed[x.data]
        if np.isnan(data).any():
            raise x.node.error(
                f"{x.node.text} is text, and '{x.labels()[np.isnan(data)][0]}' is not a number. "
                f"For the levels' codes, write {node.value}(factor({x.node.text}))."
            )
    truncate = node.value == "as.integer" and data.dtype.kind == "f"
    return _Value(node, np.trunc(data) if truncate else data, x.constant)


def _scale(
    context: _Context,
    node: Node,
    x: _Value,
    center: _Value | None = None,
    scale: _Value | None = None,
) -> _Value:
    def setting(option: _Value | None, estimate: float, neutral: float) -> float:
        if option is None or option.data.dtype == bool:
            return float(estimate) if option is None or option.switch() else neutral
        return option.finite("TRUE, FALSE or a number", 1)[0]

    def learn() -> dict[str, float]:
        values, counts = context.sample(x)
        # Measured from one of the values, a constant has a spread of exactly 0.
        mean = values[0] + np.average(values - values[0], weights=counts)
        centre = setting(center, mean, 0.0)
        rows = counts.sum()
        spread = np.sqrt(counts @ (values - centre) ** 2 / (rows - 1 if rows > 1 else 1))
        return {"center": centre, "scale": setting(scale, spread, 1.0)}

    learnt = context.learn(node, learn)
    return _Value(node, (context.rows(x).numbers() - learnt["center"]) / learnt["scale"])


def _poly(
    context: _Context,
    node: Node,
    x: _Value,
    degree: _Value | None = None,
    raw: _Value | None = None,
) -> _Value:
    highest = degree.whole(1, MAX_BASIS_COLUMNS) if degree else 1
    numbers = context.rows(x).numbers()
    if raw and raw.switch():
        return _matrix(node, numbers[:, None] ** np.arange(1, highest + 1))

    def learn() -> dict[str, list[float]]:
        values, counts = context.sample(x)
        if highest >= (distinct := len(np.unique(values))):
            raise node.error(
                f"The degree must be less than the number of distinct values, which is {distinct}."
            )
        return bases.poly_recurrence(values, counts, highest)

    return _matrix(node, bases.poly(numbers, **context.learn(node, learn)))


def _spline(
    context: _Context,
    node: Node,
    x: _Value,
    df: _Value | None = None,
    knots: _Value | None = None,
    degree: _Value | None = None,
    intercept: _Value | None = None,
    boundary_knots: _Value | None = None,
) -> _Value:
    natural = node.value == "ns"
    power = degree.whole(1, MAX_BASIS_COLUMNS) if degree else 3
    constant = intercept.switch() if intercept else False
    fewest = (1 if natural else power) + constant

    def learn() -> dict[str, list[float]]:
        values, counts = context.sample(x)
        ends = [float(values.min()), float(values.max())]
        if boundary_knots:
            ends = sorted(boundary_knots.finite("two numbers", 2))
        if ends[0] == ends[1] or not ((values >= ends[0]) & (values <= ends[1])).any():
            raise node.error("A spline needs distinct boundary knots, with values between them.")
        if knots:
            inner = sorted(knots.finite("a list of numbers"))
            if len(inner) + fewest > MAX_BASIS_COLUMNS:
                raise knots.node.error(f"A spline can have at most {MAX_BASIS_COLUMNS} columns.")
        else:
            number = df.whole(fewest, MAX_BASIS_COLUMNS) - fewest if df else 0
            inner = bases.quantile_knots(values, counts, number, ends)
        if inner and not ends[0] < min(inner) <= max(inner) < ends[1]:
            advice = "" if knots else " Ties put the quantiles there; give knots = c(...) instead."
            raise node.error(
                f"The knots must lie strictly between {label(ends[0])} and {label(ends[1])}, "
                f"not at {listing(map(label, inner))}.{advice}"
            )
        return {"knots": inner, "boundary": ends}

    learnt = context.learn(node, learn)
    numbers = context.rows(x).numbers()
    if natural:
        return _matrix(node, bases.ns(numbers, **learnt, intercept=constant))
    return _matrix(node, bases.bs(numbers, **learnt, degree=power, intercept=constant))


# Each function's implementation, its required arguments and its optional ones, in R's order.
_SIGNATURES: dict[str, tuple[Callable[..., _Value], str, str]] = {
    "factor": (_factor, "x", "levels labels ordered"),
    "as.factor": (_factor, "x", ""),
    "ordered": (_factor, "x", "levels labels"),
    "relevel": (_relevel, "x ref", ""),
    "as.numeric": (_as_numeric, "x", ""),
    "as.integer": (_as_numeric, "x", ""),
    "scale": (_scale, "x", "center scale"),
    "poly": (_poly, "x", "degree raw"),
    "bs": (_spline, "x", "df knots degree intercept Boundary.knots"),
    "ns": (_spline, "x", "df knots intercept Boundary.knots"),
    "ifelse": (_ifelse, "test yes no", ""),
    "log": (_log, "x", "base"),
    **dict.fromkeys(_MATHS, (_maths, "x", "")),
}

#: The functions that an expression may call.
FUNCTIONS: tuple[str, ...] = ("I", *_SIGNATURES, "c", "cbind")
