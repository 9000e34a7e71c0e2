"""Persons and levels: histograms, scatter plots, the Wright map and intervals."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from glmmirt.arrays import Array
from glmmirt.plots import canvas
from glmmirt.plots.canvas import BLUE, COLOURS, GREY, LITERAL, PALE, RED, Axes

MOST_LEVELS_NAMED = 100
MOST_VECTOR_POINTS = 5000  # beyond this a PDF is slow to open


def histogram(ax: Any, edges: Array, counts: Array, names: tuple[str, str]) -> Axes:
    """Bars between the edges."""
    ax = canvas.single(ax)
    ax.bar(edges[:-1], counts, np.diff(edges), align="edge", color=PALE, edgecolor=BLUE, lw=0.6)
    canvas.whole_ticks(ax.yaxis)
    return canvas.finish(ax, *names)


def scatter(ax: Any, x: Array, y: Array, note: str, names: tuple[str, str]) -> Axes:
    """Points, fainter the more there are."""
    ax, alpha = canvas.single(ax), float(np.clip(10 / np.sqrt(x.size), 0.08, 0.8))
    ax.scatter(x, y, 12, BLUE, alpha=alpha, linewidths=0, rasterized=x.size > MOST_VECTOR_POINTS)
    ax.text(0.03, 0.97, note, transform=ax.transAxes, va="top")
    return canvas.finish(ax, *names)


def wright(
    ax: Any,
    edges: Array,
    counts: Array,
    items: Sequence[str],
    steps: Sequence[tuple[str, Array]],
    names: tuple[str, str],
) -> Axes:
    """Persons to the left of a line, and to its right a column for each item, with a mark for each
    of the named steps that it has. `names` are those of the persons and of the scale."""
    ax, count = canvas.single(ax, canvas.wide_enough(len(items))), len(items)
    breadth, line = count * (0.5 if count < 30 else 0.2), -0.5 - 0.01 * count
    outline = edges.repeat(2)[1:-1], counts.repeat(2)
    if counts.size > 60:  # too many to show as steps
        outline = (edges[1:] + edges[:-1]) / 2, counts
    left = line - breadth * outline[1] / counts.max()
    ax.fill_betweenx(outline[0], line, left, facecolor=PALE, edgecolor=BLUE, lw=0.6)
    ax.axvline(line, color="black", linewidth=0.8)
    x, size = np.arange(count), 5.5 if count < 40 else 4 if count < 200 else 1.5
    places = np.array([values for _, values in steps])
    ends = _mark_outliers(ax, places, edges)
    ax.vlines(x, np.fmin.reduce(ends), np.fmax.reduce(ends), GREY, linewidth=0.6)
    marks = []
    for k, (name, _) in enumerate(steps):
        look = {"color": COLOURS[(k + 1) % len(COLOURS)], "marker": canvas.marker(k)}
        marks += ax.plot(
            x,
            np.where(ends[k] == places[k], places[k], np.nan),
            linestyle="",
            markersize=size,
            label=name,
            **look,
        )
    if len(marks) > 1:
        canvas.legend(ax, marks, "Step to")
    ax.set_xlim(line - 1.06 * breadth, count - 0.5 + 0.01 * count)
    canvas.label_items(ax, items)
    for at, heading in ((line - breadth / 2, names[0]), ((count - 1) / 2, "Items")):
        ax.text(at, 1.01, heading, transform=ax.get_xaxis_transform(), ha="center", va="bottom")
    ax.grid(True, axis="x", color="#EEEEEE", linewidth=0.5)
    ax.set_axisbelow(True)
    return canvas.finish(ax, "", names[1])


def _mark_outliers(ax: Axes, values: Array, edges: Array) -> Array:
    """The values, with those far out moved to the edge and marked there by their number. An item
    with next to no slope has a huge b, which would squash all the rest."""
    low, high = np.nanquantile(np.r_[values.ravel(), edges], [0.25, 0.75])
    low, high = min(low - 4 * (high - low), edges[0]), max(high + 4 * (high - low), edges[-1])
    beyond = (values < low) | (values > high)
    inside = np.r_[values[~beyond], edges]
    places = values.clip(np.nanmin(inside), np.nanmax(inside))
    for k, i in np.argwhere(beyond):
        if abs(values[k, i]) == np.abs(values[beyond[:, i], i]).max():
            text, up = f"{values[k, i]:.3g}".replace("-", "\N{MINUS SIGN}"), values[k, i] > high
            ax.plot(i, places[k, i], "^" if up else "v", color="black", markerfacecolor="white")
            where = {"textcoords": "offset points", "ha": "center", "va": "center", "fontsize": 7}
            ax.annotate(text, (i, places[k, i]), (0, -10 if up else 10), **where)
    return places


def answers(
    ax: Any, items: Sequence[str], p: Array, given: Sequence[str], key: Sequence[str], title: str
) -> Axes:
    """A bar for each item, coloured by the answer given. `key` has the answers in order."""
    ax, x = canvas.single(ax, canvas.wide_enough(len(items))), np.arange(len(items))
    bars = []
    for k, name in enumerate(key):
        own = np.array(given) == name
        look = {"color": COLOURS[k % len(COLOURS)], "hatch": "///" * (k % 2), "edgecolor": "white"}
        bars.append(ax.bar(x[own], p[own], 0.7, linewidth=0, **look))
        bars[-1].set_label(name)
    ax.set(xlim=(-0.7, len(items) - 0.3), ylim=(0, 1))
    canvas.label_items(ax, items)
    canvas.legend(ax, bars, "Answer")
    return canvas.finish(ax, "Item", "Probability of the answer given", title)


def intervals(
    ax: Any, levels: Sequence[str], values: Array, reach: Array, names: tuple[str, str]
) -> Axes:
    """Estimates in rising order, each with an interval. Too many levels are ranked, not named."""
    count, order = len(levels), np.argsort(values, kind="stable")
    named = count <= MOST_LEVELS_NAMED
    ax = canvas.single(ax, (5.0, min(max(2.8, 0.9 + 0.15 * count), 10)) if named else canvas.SIZE)
    y, values, reach = np.arange(1, count + 1), values[order], reach[order]
    flat = count > MOST_VECTOR_POINTS
    ax.hlines(y, values - reach, values + reach, BLUE if named else PALE, lw=1, rasterized=flat)
    ax.plot(values, y, "o", color=BLUE, markersize=4 if named else 1.5, rasterized=flat)
    ax.axvline(0, color=RED, linewidth=0.8, linestyle="--")
    ax.set_ylim(0.4 - 0.01 * count, 1.01 * count + 0.6)
    if named:
        room = 72 * ax.get_position().height * ax.figure.get_figheight() / count
        ax.set_yticks(y, [levels[k] for k in order], fontsize=min(room, 9), **LITERAL)
    return canvas.finish(ax, names[0], names[1] if named else f"Rank of {names[1]}")
