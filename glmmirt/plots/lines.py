"""Curves over ability, with points and guide lines."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from glmmirt.arrays import Array
from glmmirt.plots import canvas
from glmmirt.plots.canvas import GREY, Axes

MOST_NAMED = 14  # more lines than this cannot be told apart by a legend


@dataclass(frozen=True)
class Curve:
    """A named curve. `points` has the rows x and y, and `guides` the x of each guide line."""

    name: str
    y: Array
    look: int = 0  # which colour and dashes; -1 for one of a crowd
    points: Array = field(default_factory=lambda: np.empty((2, 0)))
    guides: Array = field(default_factory=lambda: np.empty(0))


def draw(ax: Axes, x: Array, curves: Sequence[Curve], top: float | None = None) -> list[Any]:
    """Draw on a scale from 0 to `top`, and give the lines that deserve a place in a legend."""
    named, backdrop = [], any(curve.look >= 0 for curve in curves)
    crowd = {"color": "#999999" if backdrop else canvas.BLUE, "linewidth": 0.7, "zorder": 1}
    crowd["alpha"] = float(np.clip(4 / np.sqrt(len(curves)), 0.08, 0.6))
    for curve in curves:
        look = crowd if curve.look < 0 else canvas.style(curve.look) | {"linewidth": 1.6}
        (line,) = ax.plot(x, curve.y, label=curve.name, **look)
        named += [line] * (curve.look >= 0)
        if curve.points.size:
            size = 8 if curve.look < 0 else 16
            ax.scatter(*curve.points, size, look["color"], alpha=look.get("alpha"), linewidths=0)
        for at in curve.guides[(curve.guides >= x[0]) & (curve.guides <= x[-1])]:
            height = np.interp(at, x, curve.y)
            ax.plot([at, at], [0, height], color=look["color"], linewidth=0.7, alpha=0.7, zorder=1)
            ax.plot([x[0], at], [height] * 2, color=GREY, linewidth=0.5, linestyle=":", zorder=0)
    if top is None:
        top = max(np.r_[curve.y, curve.points[1]].max() for curve in curves) * 1.03 or 1.0
    ax.set(xlim=(x[0], x[-1]), ylim=(-0.02 * top, 1.02 * top))
    return named


def overlay(
    ax: Any, x: Array, curves: Sequence[Curve], names: tuple[str, str], key: str, top: Any = None
) -> Axes:
    """Curves in one frame, with a legend headed `key` unless that is empty."""
    ax = canvas.single(ax)
    named = draw(ax, x, curves, top)
    if named and key:
        canvas.legend(ax, named, key)
    return canvas.finish(ax, *names)


def grid(
    ax: Any,
    x: Array,
    panels: Sequence[tuple[str, Sequence[Curve]]],
    names: tuple[str, str],
    key: str,
    top: float | None,
) -> Any:
    """A titled panel for each set of curves: its axes, or an array of them for several."""
    blank, axes = canvas.is_blank(ax), canvas.panels(ax, len(panels))
    together = blank and len(axes) > 1
    handles: dict[tuple[int, str], Any] = {}
    for own, (_, curves) in zip(axes, panels, strict=True):
        named = draw(own, x, curves, top)
        handles |= {(c.look, c.name): line for c, line in zip(curves, named, strict=True)}
        if key and not together:
            canvas.legend(own, named, key)
    if key and together:
        canvas.legend(axes[0].figure, [handles[look] for look in sorted(handles)], key)
    canvas.finish_grid(axes, *names, [title for title, _ in panels], blank)
    return axes[0] if len(axes) == 1 else np.array(axes, object)


def with_error(ax: Any, x: Array, information: Array, se: Array, name: str) -> Axes:
    """Information on the left scale, and the error on the right."""
    ax = canvas.single(ax)
    handles = draw(ax, x, [Curve("Information", information)])
    right, finite = ax.twinx(), se[np.isfinite(se)]
    handles += right.plot(x, se, label="Standard error", linewidth=1.6, **canvas.style(1))
    # In the tails the error grows without bound, and would flatten the part that matters.
    top = min(1.05 * finite.max(), 4 * finite.min()) if finite.size else 1.0
    right.set(ylim=(-0.02 * top, 1.02 * top), ylabel="Standard error")
    right.spines[["top", "left", "bottom"]].set_visible(False)
    canvas.legend(ax, handles, above=True)
    return canvas.finish(ax, name, "Test information")


def peak(ax: Any, x: Array, y: Array, best: float, names: tuple[str, str]) -> Axes:
    """A curve, with its maximum marked if that is at a finite `best`."""
    ax = canvas.single(ax)
    ax.plot(x, y, color=canvas.BLUE, linewidth=1.6)
    if x[0] <= best <= x[-1]:
        name = f"Maximum at {best:.2f}".replace("-", "\N{MINUS SIGN}")
        line = ax.axvline(best, color=GREY, linewidth=0.8, linestyle="--", label=name)
        canvas.legend(ax, [line], above=True)
    ax.set_xlim(x[0], x[-1])
    ax.ticklabel_format(axis="y", scilimits=(-3, 6), useMathText=True, useOffset=False)
    return canvas.finish(ax, *names)
