"""`Summary`: the sections in their order, with the criteria and the closing notes."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from glmmirt.results import residuals
from glmmirt.results.blocks import Block, Line, Vector, as_html, as_text
from glmmirt.results.findings import identification
from glmmirt.results.formatting import with_decimals, with_digits
from glmmirt.results.summary.effects import fixed_correlations, fixed_effects, random_effects
from glmmirt.results.summary.heading import heading
from glmmirt.results.summary.items import informative_parameters, item_parameters

if TYPE_CHECKING:
    from glmmirt.results.fit import Fit


class Summary:
    """What `print(fit)` shows (`brief`), or `print(fit.summary())`.

    Parameters
    ----------
    correlation : bool, optional
        Whether to show the correlations of the fixed effects. By default, as in lme4.
    decimals : int, optional
        Of the log-likelihood and the criteria. By default 3 for `irt`, and lme4's for `glmer`.
    findings : bool
        Whether to end with `Fit.diagnostics`.
    items : bool
        Whether to show the item parameters.
    """

    def __init__(
        self,
        fit: Fit,
        brief: bool = False,
        correlation: bool | None = None,
        *,
        decimals: int | None = None,
        findings: bool = True,
        items: bool = True,
    ) -> None:
        self._fit, self._solution = fit, fit._solution
        self._request, self._design = fit._solution.compiled.request, fit._solution.compiled.design
        self._brief, self._correlation, self._findings = brief, correlation, findings
        self._items = items
        self._decimals = 3 if decimals is None and self._request.irt else decimals

    def __repr__(self) -> str:
        return as_text(self._sections, spaced=not self._brief)

    def _repr_html_(self) -> str:
        return as_html(self._sections)

    @cached_property
    def _sections(self) -> list[list[Block]]:
        fit, brief, sampled = self._fit, self._brief, self._solution.posterior is not None
        items = informative_parameters(fit, brief)
        parts = [
            heading(fit),
            *(() if sampled else (self._criteria(), self._residuals())),
            random_effects(fit, brief),
            fixed_effects(fit, brief, beside_items=items is not None),
            fixed_correlations(fit, self._correlation),
            item_parameters(fit, items, brief) if self._items and items is not None else (),
            self._notes(),
        ]
        return [section for section in map(list, parts) if section]

    def _criteria(self) -> Iterator[Block]:
        fit, decimals = self._fit, self._decimals
        values = np.array([fit.aic, fit.bic, fit.loglik, -2 * fit.loglik])
        if decimals is None and self._brief:
            texts = with_digits(values.round(4), 7)
        else:
            texts = with_decimals(values, 1 if decimals is None else decimals)
        last, count = ("df", fit.df) if self._request.irt else ("df.resid", fit.nobs - fit.df)
        yield Vector(["AIC", "BIC", "logLik", "-2*log(L)", last], [*texts, str(count)])

    def _residuals(self) -> Iterator[Block]:
        if self._brief or (quartiles := residuals.quartiles(self._solution)) is None:
            return
        # R rounds them to five digits of the largest, so that a median near 0 adds none.
        places = round(5 - np.log10(np.clip(np.abs(quartiles).max(), 1e-5, 1e5)))
        yield Line("Scaled residuals:", heading=True)
        yield Vector(["Min", "1Q", "Median", "3Q", "Max"], with_digits(quartiles.round(places)))

    def _notes(self) -> Iterator[Block]:
        by_person = self._request.irt and self._design.roles.person is not None
        if self._solution.posterior is None:
            yield Line(f"BIC counts {'persons' if by_person else 'rows'}.")
        if held := identification(self._solution):
            yield Line(f"Identification: {'; '.join(held)}.")
        yield from map(Line, self._solution.estimate.notes)
        if self._findings and self._fit.diagnostics:
            yield Line("Findings:", heading=True)
            yield from (Line(f"- {text}") for text in self._fit.diagnostics)
