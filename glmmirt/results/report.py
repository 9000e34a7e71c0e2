"""A fit as one HTML page that needs no other file: findings, summary, items, checks and plots."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from html import escape
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from glmmirt.data.atomic import writable
from glmmirt.data.labels import label
from glmmirt.errors import GlmmirtError
from glmmirt.extras import need
from glmmirt.progress import Progress
from glmmirt.results.blocks import Grid, Line
from glmmirt.results.formatting import with_decimals
from glmmirt.results.report_figures import figures, require_at_most
from glmmirt.results.summary import Summary

if TYPE_CHECKING:
    from glmmirt.results.fit import Fit

# The items up to which a check is run unasked. The cost of each grows faster than the data.
MOST_FOR_M2, MOST_FOR_PAIRS, MOST_FOR_S_X2 = 60, 100, 100
PAIRS_SHOWN = 10
STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1a1a1a; background: #fff;
  max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h2 { border-bottom: 2px solid #0072B2; margin-top: 2.2rem }
h3 { font-size: 1rem; margin: 1.4rem 0 .3rem }
nav a { color: #0072B2; margin-right: 1rem }
section { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: .5rem 0 }
th, td { padding: .1rem .6rem }
th { border-bottom: 1px solid #666 }
thead + tbody tr:nth-child(even) { background: #f2f6f9 }
img { max-width: 100% }
footer { color: #555; margin-top: 2rem }
"""
Part = tuple[str, Callable[[], str]]


def require_page(path: str | os.PathLike[str]) -> None:
    """Refuse a path to which a report could not be written."""
    writable(path)
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise GlmmirtError(f"Cannot write '{path}': a report's name ends in .html.")
    need("matplotlib", "plot")


def page(fit: Any, progress: bool | None = None) -> str:
    """The report's HTML. A part that the fit refuses is listed at the end, with the reason."""
    sections = {"Findings": _list(fit.diagnostics) or "<p>None.</p>"}
    sections["Summary"] = Summary(fit, decimals=3, findings=False, items=False)._repr_html_()
    refused: dict[str, list[str]] = {}
    parts = {"Items": _items(fit), "Checks": _checks(fit), "Plots": figures(fit)}
    with Progress(progress) as show:
        for section, own in parts.items():
            for title, build in own:
                show(f"report: {title}")
                try:
                    body = f"<h3>{escape(title)}</h3>{build()}"
                except GlmmirtError as error:
                    refused.setdefault(str(error), []).append(title)
                else:
                    sections[section] = sections.get(section, "") + body
    if refused:
        reasons = [f"{'; '.join(titles)}: {why}" for why, titles in refused.items()]
        sections["Left out"] = _list(reasons)
    links = (f'<a href="#part{k}">{name}</a>' for k, name in enumerate(sections))
    bodies = (
        f'<section id="part{k}"><h2>{name}</h2>\n{body}</section>\n'
        for k, (name, body) in enumerate(sections.items())
    )
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(fit.formula)}</title><style>{STYLE}</style></head>\n"
        f"<body><h1>Model report</h1><nav>{' '.join(links)}</nav>\n{''.join(bodies)}"
        f"<footer>Made by glmmirt {version('glmmirt')}.</footer></body></html>\n"
    )


def _items(fit: Fit) -> Iterator[Part]:
    def parameters() -> str:
        table = fit.item_params()
        idle = [
            name for name, at in (("c", 0), ("d", 1)) if name in table and all(table[name] == at)
        ]
        errors = [f"{name}_se" for name in idle]
        return _table(table.drop(columns=idle + errors, errors="ignore"))

    yield "Item parameters", parameters


def _checks(fit: Fit) -> Iterator[Part]:
    def whole_model() -> str:
        require_at_most(fit, MOST_FOR_M2, "model_fit()")
        result = fit.model_fit()
        return _table(result.to_frame().T, f"{result.name} tests the model on items and pairs.")

    def given_totals() -> str:
        require_at_most(fit, MOST_FOR_S_X2, "item_fit()")
        return _table(fit.item_fit(statistics="s_x2"), "A small p says that the item misfits.")

    def mean_squares() -> str:
        return _table(fit.item_fit(statistics="infit"), "Above 1, answers are noisier than fitted.")

    def pairs() -> str:
        require_at_most(fit, MOST_FOR_PAIRS, "local_dependence()")
        table = fit.local_dependence()
        largest = table.sort_values("q3_centered", key=abs, ascending=False).head(PAIRS_SHOWN)
        return _table(largest, f"The {len(largest)} of {len(table):,} pairs with the largest Q3.")

    def persons() -> str:
        p = fit.person_fit(statistics="lz")["p"].dropna()
        if p.empty:
            raise GlmmirtError("No person has a value of lz*.")
        low = int((p < 0.05).sum())
        share = f"{low:,} of {p.size:,} patterns ({low / p.size:.1%})"
        return Line(f"{share} have an lz* below its 5% point.").html()

    yield "Reliability", lambda: _table(fit.reliability().rename("EAP").to_frame().T)
    yield "Model fit", whole_model
    yield "Item fit: S-X2", given_totals
    yield "Item fit: mean squares", mean_squares
    yield "Local dependence", pairs
    yield "Person fit", persons


def _list(sentences: Any) -> str:
    points = "".join(f"<li>{escape(text)}</li>" for text in sentences)
    return points and f"<ul>{points}</ul>"


def _table(table: pd.DataFrame, note: str = "") -> str:
    table = table.dropna(axis=1, how="all")
    labels = table.index.to_frame(index=False)
    columns = [list(map(label, values)) for _, values in labels.items()]
    columns += [_texts(str(name), values) for name, values in table.items()]
    header = [*(str(name or "") for name in table.index.names), *map(str, table.columns)]
    align = "<" * labels.shape[1] + ">" * table.shape[1]
    grid = Grid(header, list(zip(*columns, strict=True)), align)
    return (Line(note).html() if note else "") + grid.html()


def _texts(name: str, values: pd.Series) -> list[str]:
    if not pd.api.types.is_numeric_dtype(values):
        return list(map(label, values))
    counts = name.rpartition("_")[2] in ("n", "df") and (values.dropna() % 1 == 0).all()
    texts = pd.Series(with_decimals(values, 0 if counts else 3)).replace("NaN", "")
    return (texts.replace("0.000", "<0.001") if name == "p" else texts).tolist()
