"""The parts that a printed result is made of. Each can be written as text and as HTML."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

WIDTH = 80


def _wrapped(text: str, first: str, later: int) -> list[str]:
    return textwrap.wrap(
        text,
        WIDTH,
        initial_indent=first,
        subsequent_indent=" " * later,
        break_long_words=False,
        break_on_hyphens=False,
    ) or [""]


def _html_row(cells: Sequence[str], align: str, tag: str = "td") -> str:
    sides = {"<": "left", ">": "right"}
    parts = (
        f'<{tag} style="text-align:{sides[side]}">{escape(cell)}</{tag}>'
        for cell, side in zip(cells, align, strict=True)
    )
    return f"<tr>{''.join(parts)}</tr>"


@dataclass(frozen=True)
class Line:
    """A sentence or a heading."""

    words: str
    heading: bool = False

    def text(self) -> list[str]:
        return _wrapped(self.words, "", 2)

    def html(self) -> str:
        words = escape(self.words)
        return f"<p><strong>{words}</strong></p>" if self.heading else f"<p>{words}</p>"


@dataclass(frozen=True)
class Facts:
    """Pairs of a label and its value, aligned on the colon."""

    pairs: Sequence[tuple[str, str]]

    def text(self) -> list[str]:
        width = max(len(key) for key, _ in self.pairs)
        return [
            line
            for key, value in self.pairs
            for k, part in enumerate(value.split("\n"))
            for line in _wrapped(part, ("" if k else f"{key}: ").rjust(width + 2), width + 4)
        ]

    def html(self) -> str:
        return f"<table>{''.join(_html_row(pair, '><') for pair in self.pairs)}</table>"


@dataclass(frozen=True)
class Grid:
    """A table. `align` has a "<" or ">" for each column."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    align: str
    indent: int = 0

    def text(self) -> list[str]:
        rows = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        specs = [f"{side}{width}" for side, width in zip(self.align, widths, strict=True)]
        return [" " * self.indent + " ".join(map(format, row, specs)) for row in rows]

    def html(self) -> str:
        body = "".join(_html_row(row, self.align) for row in self.rows)
        head = _html_row(self.header, self.align, "th")
        return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"


@dataclass(frozen=True)
class Vector:
    """Values under their names, in columns of one width that wrap, as R prints a named vector."""

    names: Sequence[str]
    values: Sequence[str]
    gap: int = 1

    def _chunks(self) -> list[tuple[list[str], list[str]]]:
        width = max(map(len, [*self.names, *self.values]))
        count = max(1, WIDTH // (width + self.gap))
        names, values = ([t.rjust(width) for t in texts] for texts in (self.names, self.values))
        return [(names[k : k + count], values[k : k + count]) for k in range(0, len(names), count)]

    def text(self) -> list[str]:
        return [(" " * self.gap).join(row) for chunk in self._chunks() for row in chunk]

    def html(self) -> str:
        return "".join(Grid(names, [row], ">" * len(row)).html() for names, row in self._chunks())


Block = Line | Facts | Grid | Vector


def as_text(sections: Sequence[Sequence[Block]], spaced: bool) -> str:
    """The sections as plain text, with an empty line between them if `spaced`."""
    parts = ("\n".join(line.rstrip() for b in own for line in b.text()) for own in sections)
    return ("\n\n" if spaced else "\n").join(parts)


def as_html(sections: Sequence[Sequence[Block]]) -> str:
    """The sections as HTML. The classes keep a notebook from typesetting a label such as $x$."""
    body = "".join(block.html() for section in sections for block in section)
    return f'<div class="glmmirt tex2jax_ignore mathjax_ignore">{body}</div>'
