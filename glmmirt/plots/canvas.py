"""Axes, colours and text. Style is set on each artist, and never in Matplotlib's settings."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil, sqrt
from textwrap import fill
from typing import Any

import numpy as np

from glmmirt.errors import GlmmirtError
from glmmirt.extras import need

Axes = Any  # Matplotlib is optional, so its types cannot be named
# Okabe and Ito's colours, less the yellow, which is faint on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DASHES = ("-", (0, (5, 1.5)), (0, (5, 1.2, 1, 1.2)), (0, (1.2, 1.2)))
MARKERS = "os^Dv<>"
BLUE, RED, GREY, PALE = COLOURS[0], COLOURS[1], "#666666", "#B3D4E8"
LITERAL = {"parse_math": False, "usetex": False}  # a label such as $x$ is not mathematics
SIZE = (6.0, 3.8)
MOST_PANELS = 144
LEGEND_ROWS = 14


def style(k: int) -> dict[str, Any]:
    """The k-th line's colour and dashes, which also tell it apart in black and white."""
    return {"color": COLOURS[k % len(COLOURS)], "linestyle": DASHES[k % len(DASHES)]}


def marker(k: int) -> str:
    """The shape of the k-th set of points."""
    return MARKERS[k % len(MARKERS)]


def is_blank(ax: Any) -> bool:
    """Whether the axes are ours to make."""
    return ax is None or (isinstance(ax, need("matplotlib.figure", "plot").Figure) and not ax.axes)


def tight_layout(**options: Any) -> Any:
    """Matplotlib's, without the rectangle for whose sake it measures every label twice."""
    return need("matplotlib.layout_engine", "plot").TightLayoutEngine(rect=None, **options)


def panels(ax: Any, count: int, size: tuple[float, float] = SIZE) -> list[Axes]:
    """The user's axes, or new ones: one of this size, or a grid of small ones. `ax` may also be an
    empty figure for those."""
    if not is_blank(ax):
        given, kind = list(np.ravel(np.array(ax, object))), need("matplotlib.axes", "plot").Axes
        if not all(isinstance(own, kind) for own in given):
            raise GlmmirtError("ax= must be Matplotlib axes.")
        if len(given) != count:
            raise GlmmirtError(f"This plot has {count} panel(s), but ax= has {len(given)}.")
        return given
    if count > MOST_PANELS:
        raise GlmmirtError(f"{count:,} panels are too many. Choose at most {MOST_PANELS} items.")
    columns = count if count < 4 else ceil(sqrt(count))
    rows, side = ceil(count / columns), max(1.25, min(2.2, 7.2 / columns))
    if count > 1:
        size = (side * columns + 1.2, 0.85 * side * rows + 0.6)
    # One pass of tight layout is enough for one panel, and takes half as long.
    layout = "constrained" if count > 1 else tight_layout()
    figure = ax or need("matplotlib.pyplot", "plot").figure(layout=layout)
    figure.set_size_inches(size)
    return [figure.add_subplot(rows, columns, k + 1) for k in range(count)]


def single(ax: Any, size: tuple[float, float] = SIZE) -> Axes:
    """The user's axes, or new ones."""
    return panels(ax, 1, size)[0]


def finish(ax: Axes, x: str, y: str, title: str = "") -> Axes:
    """Name the axes, and open the frame."""
    ax.set_xlabel(x, **LITERAL)
    ax.set_ylabel(y, **LITERAL)
    if title:
        ax.set_title(title, fontsize="medium", **LITERAL)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def finish_grid(axes: Sequence[Axes], x: str, y: str, titles: Sequence[str], own: bool) -> None:
    """Title each panel. In a grid of our `own` making, the names and numbers go round the edge."""
    shared = own and len(axes) > 1
    top = max(ax.get_ylim()[1] for ax in axes)
    for k, (ax, title) in enumerate(zip(axes, titles, strict=True)):
        if shared:
            letters = int(10 * ax.figure.get_figwidth() / ax.get_gridspec().ncols)  # to a panel
            title = fill(title[: 3 * letters] + "…" * (len(title) > 3 * letters), letters + 1)
        finish(ax, "" if shared else x, "" if shared else y, title)
        if shared:
            columns = ax.get_gridspec().ncols
            ax.set_ylim(-0.02 * top, top)
            ax.locator_params(axis="x", nbins=4, steps=[1, 2, 5, 10], prune="both")
            ax.locator_params(axis="y", nbins=3, steps=[1, 2, 5, 10])
            last = k + columns >= len(axes)
            ax.tick_params(labelsize="small", labelleft=k % columns == 0, labelbottom=last)
    if shared:
        axes[0].figure.supxlabel(x, fontsize="medium", **LITERAL)
        axes[0].figure.supylabel(y, fontsize="medium", **LITERAL)


def legend(owner: Any, handles: Sequence[Any], title: str = "", above: bool = False) -> None:
    """A key to labelled artists, outside the axes or the figure, where it hides no curve."""
    place: dict[str, Any] = {"ncols": ceil(len(handles) / LEGEND_ROWS), "loc": "upper left"}
    if not hasattr(owner, "xaxis"):
        place["loc"] = "outside right upper"
    elif above:
        place = {"ncols": len(handles), "loc": "lower center", "bbox_to_anchor": (0.5, 1)}
    else:
        place["bbox_to_anchor"] = (1, 1)
    # Matplotlib drops a label that starts with an underscore, so the names go in afterwards.
    key = owner.legend(
        handles, ["-"] * len(handles), frameon=False, fontsize="small", handlelength=2.6, **place
    )
    for text, handle in zip(key.get_texts(), handles, strict=True):
        text.set(text=handle.get_label(), **LITERAL)
    key.set_title(title, prop={"size": "small"})
    key.get_title().set(**LITERAL)


def label_items(ax: Axes, names: Sequence[str]) -> None:
    """Name the positions 0, 1, ... along x, or as many of them as there is room for."""
    inches = ax.get_position().width * ax.figure.get_figwidth()
    room = 72 * inches / np.ptp(ax.get_xlim())  # points for each name
    step = ceil(5 / room)
    flat = 6 * max(map(len, names)) < room
    ax.set_xticks(
        range(0, len(names), step),
        names[::step],
        rotation=0 if flat else 90,
        fontsize=float(np.clip(room * step, 6, 9)),
        **LITERAL,
    )


def wide_enough(count: int) -> tuple[float, float]:
    """The size of a figure that has this many items along x."""
    return float(np.clip(2 + 0.1 * count, SIZE[0], 12)), 4.4


def whole_ticks(axis: Any) -> None:
    """Tick only whole numbers."""
    axis.set_major_locator(
        need("matplotlib.ticker", "plot").MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True)
    )
