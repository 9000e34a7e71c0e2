"""The plots of a report, each as an image inside the page."""

from __future__ import annotations

import warnings
from base64 import b64encode
from collections.abc import Callable, Iterator
from functools import partial
from html import escape
from io import BytesIO
from typing import TYPE_CHECKING, Any

from glmmirt.errors import GlmmirtError
from glmmirt.extras import need
from glmmirt.formula.sample import group_name
from glmmirt.plots import canvas

if TYPE_CHECKING:
    from glmmirt.results.fit import Fit

MOST_CURVES, MOST_PANELS, MOST_LEVELS = 200, 30, 2000  # past these a figure cannot be read


def require_at_most(fit: Fit, most: int, member: str) -> None:
    """Refuse a part of the report that suits only shorter tests."""
    design = fit._solution.compiled.design
    count = 0 if design.roles.item is None else design.sample.units((design.roles.item,)).count
    if count > most:
        raise GlmmirtError(
            f"A report has this for at most {most} items, not {count:,}. See Fit.{member}."
        )


def figures(fit: Fit) -> Iterator[tuple[str, Callable[[], str]]]:
    """Each plot's title, and a function that gives its HTML or refuses."""
    compiled, plot = fit._solution.compiled, fit.plot
    traits = [dimension.name for dimension in compiled.dimensions.all]

    def of_items(kind: str, trait: str | None, figure: Any) -> None:
        require_at_most(fit, MOST_CURVES, f"plot.{kind}()")
        getattr(plot, kind)(trait=trait, ax=figure.subplots())

    def of_test(kind: str, trait: str | None, figure: Any) -> None:
        getattr(plot, kind)(trait=trait, ax=figure.subplots())

    def observed(figure: Any) -> None:
        require_at_most(fit, MOST_PANELS, "plot.items(observed=True)")
        plot.items(observed=True, facet=True, ax=figure)

    def effects(group: str, levels: int, figure: Any) -> None:
        if levels > MOST_LEVELS:
            raise GlmmirtError(f"{levels:,} levels are too many to draw. See Fit.ranef().")
        plot.ranef(group, ax=figure.subplots())

    drawings: dict[str, Callable[[Any], None]] = {}
    for trait in traits if len(traits) > 1 else [None]:
        of = f" ({trait})" if trait else ""
        drawings[f"Item curves{of}"] = partial(of_items, "items", trait)
        drawings[f"Test information{of}"] = partial(of_test, "information", trait)
        drawings[f"Wright map{of}"] = partial(of_items, "wright", trait)
        drawings[f"Abilities{of}"] = partial(of_test, "abilities", trait)
    if len(traits) < 2:
        drawings["Observed and fitted responses"] = observed
    design = compiled.design
    for term in design.terms:
        if term.side != "person" or not compiled.request.irt:  # else they are the abilities
            levels = design.sample.units(term.group).count
            group = group_name(term.group)
            drawings[f"Random effects of {group}"] = partial(effects, group, levels)
    for title, draw in drawings.items():
        yield title, partial(_image, title, draw)


def _image(title: str, draw: Callable[[Any], None]) -> str:
    """Text stays text in the SVG, so the browser's fonts show labels in any script."""
    figure = need("matplotlib.figure", "plot").Figure((8.0, canvas.SIZE[1]))
    content, settings = BytesIO(), {"svg.fonttype": "none", "svg.hashsalt": "glmmirt"}
    with warnings.catch_warnings(), need("matplotlib", "plot").rc_context(settings):
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently|Tight layout")
        draw(figure)
        # Left to savefig, the layout would cost a drawing of its own.
        canvas.tight_layout(pad=0.6).execute(figure)
        figure.savefig(content, format="svg", metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{b64encode(content.getvalue()).decode()}"
    return f'<img alt="{escape(title)}" src="{source}">'
