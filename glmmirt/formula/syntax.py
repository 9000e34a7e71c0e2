"""R's expression syntax: text to a tree, and the tree back to R's deparsed text.

A Pratt parser with the precedence of R's `?Syntax`. It gives no meaning to what it reads, and
nothing is ever run as code. Brackets stay in the tree, as in R, so that deparsing only has to
write the nodes out in order.

A sum of n terms is a tree n deep on its left side. Code that walks a tree therefore loops down
the left (`Node.chain`, `Node.walk`) and recurses only elsewhere, where depth is limited.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from glmmirt.data.labels import format_number
from glmmirt.errors import FormulaError
from glmmirt.limits import MAX_FORMULA_LENGTH, MAX_NESTING

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_INFIX = {
    **dict.fromkeys(("|", "||"), 1),
    "&": 2,
    **dict.fromkeys(COMPARISONS, 4),
    **dict.fromkeys(("+", "-"), 5),
    **dict.fromkeys(("*", "/"), 6),
    **dict.fromkeys(("%in%", "%%", "%/%"), 7),
    ":": 8,
    "^": 10,
}
_PREFIX = {"!": 3, "+": 9, "-": 9}
_UNSPACED = {"/", "^", ":", "%%", "%/%"}

_NAME = r"(?:[^\W\d_]|\.(?![0-9]))[\w.]*"
_TOKEN = re.compile(
    rf"""(?P<blank>[^\S\n]+|\#[^\n]*)
    |(?P<newline>\n)
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?L?(?![\w.]))
    |(?P<name>{_NAME})
    |(?P<quoted>`(?:[^`\\]|\\.)*`)
    |(?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<foreign><-|->|&&|::|\|>|=~|~~|%(?!in%|%|/%)[^%\s]*%)
    |(?P<symbol>%in%|%%|%/%|\*\*|\|\||[=!<>]=|[-+*/^:~=<>!&|(),;])
    |(?P<other>[\w.]+|.)""",
    re.VERBOSE | re.DOTALL,
)
_OPERAND_ENDS = {"name", "quoted", "number", "string", ")"}
_UNSUPPORTED_WORDS = {
    *("NA", "NA_integer_", "NA_real_", "NA_character_", "NA_complex_", "NaN", "NULL"),
    *("if", "else", "for", "in", "while", "repeat", "function", "next", "break"),
}
_WORD_KINDS = {"TRUE": "logical", "FALSE": "logical", "Inf": "number"}
# T and F may be columns, so they are logical only where a switch is expected.
_SWITCHES = {"raw", "center", "scale", "ordered", "intercept"}

_CONTROLS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_CONTROL_LETTERS = {char: letter for letter, char in _CONTROLS.items()}
_ESCAPE = re.compile(
    r"\\(x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{1,4}|U[0-9a-fA-F]{1,8}|[0-7]{1,3}|.)", re.DOTALL
)

_CAUSES = {
    **dict.fromkeys(
        "\u2018\u2019\u201a\u201c\u201d\u201e\u00ab\u00bb\u00b4",
        'This is a curly quote, as word processors write them. Use a straight one (").',
    ),
    **dict.fromkeys(
        "\u2010\u2011\u2012\u2013\u2014\u2212",
        "This is a typographic dash, as in text copied from a PDF. Use a plain minus sign (-).",
    ),
    **dict.fromkeys(
        "\u223c\u02dc\uff5e",
        "This is a typographic tilde, as in text copied from a PDF. Use a plain one (~).",
    ),
    **dict.fromkeys("\"'`", "This quote is never closed."),
    **dict.fromkeys("[]{}", "Only round brackets can be used in a formula."),
    **dict.fromkeys(("=~", "~~"), "This is lavaan's syntax. Write a formula with a single ~."),
    "$": "Write the column's name alone, without the data frame and $.",
    "::": "Write the function's name alone, without the package and ::.",
    "<-": "Assignment is not supported. To compare with a negative number, write x < -1.",
    "&&": "Use & to combine conditions row by row.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """One piece of an expression. Nodes are equal if their trees are, wherever they stood.

    Attributes
    ----------
    kind : "name", "number", "string", "logical", "call", "operator" or "paren".
    value : The name without backquotes, the literal, the function or the operator.
    args : The operands, the arguments, or the content of the brackets.
    keywords : For a call, each argument's name, or None where it has none.
    source, start, end : The node was read from ``source[start:end]``.
    """

    kind: str
    value: str
    args: tuple[Node, ...] = ()
    keywords: tuple[str | None, ...] = ()
    source: str = field(default="", kw_only=True)
    start: int = field(default=0, kw_only=True)
    end: int = field(default=0, kw_only=True)

    @cached_property
    def text(self) -> str:
        """The expression as R deparses it, which is how R names coefficients."""
        first, steps = self.chain()
        pieces = [_deparse_operand(first)]
        for step in steps:
            pieces.append(step.value if step.value in _UNSPACED else f" {step.value} ")
            pieces.append(step.args[1].text)
        return "".join(pieces)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The names that the expression mentions, in order, without repeats."""
        return tuple(dict.fromkeys(node.value for node in self.walk() if node.kind == "name"))

    @property
    def arguments(self) -> list[tuple[str | None, Node]]:
        """A call's arguments, each with its keyword."""
        return list(zip(self.keywords or [None] * len(self.args), self.args, strict=True))

    def walk(self) -> Iterator[Node]:
        """This node and all below it, parents first, left to right."""
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            stack.extend(reversed(node.args))

    def chain(self) -> tuple[Node, list[Node]]:
        """The leftmost operand, and the binary operators applied to it, innermost first."""
        node, steps = self, []
        while node.kind == "operator" and len(node.args) == 2:
            steps.append(node)
            node = node.args[0]
        return node, steps[::-1]

    def unbracketed(self) -> Node:
        """The node without any brackets around the whole of it."""
        node = self
        while node.kind == "paren":
            node = node.args[0]
        return node

    def error(self, message: str) -> FormulaError:
        """An error that shows the formula's line, with carets under this node."""
        if not self.source:
            return _pointed(message, self.text, 0, len(self.text))
        return _pointed(message, self.source, self.start, self.end)

    @cached_property
    def _shape(self) -> tuple[tuple[str, str, int], ...]:
        return tuple((node.kind, node.value, len(node.args)) for node in self.walk())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self.text == other.text and self._shape == other._shape

    def __hash__(self) -> int:
        return hash(self.text)

    def __repr__(self) -> str:
        return f"Node({self.text!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        # Flat, because pickle and deepcopy would recurse down a long sum.
        rows = [
            (n.kind, n.value, len(n.args), n.keywords, n.source, n.start, n.end)
            for n in self.walk()
        ]
        return _rebuild, (rows,)


def parse(text: str) -> list[Node]:
    """Read statements ``left ~ right`` or ``left = right``, separated by ; or new lines.

    >>> [statement.text for statement in parse("y~0+item+(1|id); lower=1/options")]
    ['y ~ 0 + item + (1 | id)', 'lower = 1/options']
    """
    return _Parser(text).statements()


def parse_expression(text: str) -> Node:
    """Read one expression.

    >>> parse_expression("I( x**2 )").text
    'I(x^2)'
    """
    parser = _Parser(text, one_line=True)
    node = parser.expression()
    if parser.ahead.kind != "end":
        raise parser.unexpected()
    return node


def _rebuild(rows: list[tuple[Any, ...]]) -> Node:
    stack: list[Node] = []
    for kind, value, arity, keywords, source, start, end in reversed(rows):
        args = tuple(stack.pop() for _ in range(arity))
        stack.append(Node(kind, value, args, keywords, source=source, start=start, end=end))
    return stack[0]


def _pointed(message: str, source: str, start: int, end: int) -> FormulaError:
    """Show the line on which source[start:end] begins, cut to a readable width."""
    before = source[:start].rpartition("\n")[2].lstrip()
    marked, newline, _ = source[start:end].partition("\n")
    after = "" if newline else source[end:].partition("\n")[0]
    if len(before) > 60:
        before = "..." + before[-57:]
    if len(marked) > 80:
        marked, after = marked[:77], "..."
    if len(after) > 40:
        after = after[:37] + "..."
    line = "".join(char if char.isprintable() else " " for char in before + marked + after)
    carets = " " * _width(before) + "^" * max(1, _width(marked))
    return FormulaError(f"{message}\n    {line.rstrip()}\n    {carets}")


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)


def _deparse_operand(node: Node) -> str:
    match node.kind:
        case "name":
            return _deparse_name(node.value)
        case "string":
            return _quote(node.value, '"')
        case "paren":
            return f"({node.args[0].text})"
        case "operator":
            return node.value + node.args[0].text
        case "call":
            arguments = [_deparse_argument(keyword, arg) for keyword, arg in node.arguments]
            return f"{_deparse_name(node.value)}({', '.join(arguments)})"
    return node.value


def _deparse_argument(keyword: str | None, arg: Node) -> str:
    if keyword is None:
        return arg.text
    # A column called T keeps its backquotes where a bare T would be a switch.
    ambiguous = keyword in _SWITCHES and arg.kind == "name" and arg.value in ("T", "F")
    return f"{_deparse_name(keyword)} = {_quote(arg.value, '`') if ambiguous else arg.text}"


def _deparse_name(name: str) -> str:
    reserved = name in _UNSUPPORTED_WORDS or name in _WORD_KINDS
    return name if re.fullmatch(_NAME, name) and not reserved else _quote(name, "`")


def _quote(text: str, mark: str) -> str:
    def escape(char: str) -> str:
        if char in (mark, "\\") or char in _CONTROL_LETTERS:
            return "\\" + _CONTROL_LETTERS.get(char, char)
        return f"\\{ord(char):03o}" if char < " " or char == "\x7f" else char

    return mark + "".join(map(escape, text)) + mark


def _normal_number(literal: str) -> str:
    """R's deparse of a literal, with more digits only where 15 would change its value."""
    digits = literal.removesuffix("L")
    number = float(digits)
    if literal.endswith("L") and number.is_integer() and number < 2**31:
        return f"{number:.0f}L"
    if digits.isdigit() and 2**53 <= number < 2**63:
        return digits.lstrip("0")
    candidates = (format_number(number, precision) for precision in (15, 16, 17))
    return next(text for text in candidates if float(text) == number)


class _Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


def _tokenize(source: str, one_line: bool) -> list[_Token]:
    """Split the text, keeping only the new lines that end a statement."""
    tokens: list[_Token] = []
    depth = 0
    for found in _TOKEN.finditer(source):
        kind, text = found.lastgroup or "", found.group()
        if kind in ("foreign", "other"):
            raise _pointed(_cause(text), source, *found.span())
        if kind == "blank":
            continue
        if kind == "newline":
            after_operand = tokens and tokens[-1].kind in _OPERAND_ENDS
            if one_line or depth > 0 or not after_operand:
                continue
        elif kind == "symbol":
            kind = "^" if text == "**" else text
            depth += (kind == "(") - (kind == ")")
            if kind in ("+", "-") and tokens and tokens[-1].kind == "newline":
                tokens.pop()
        tokens.append(_Token(kind, text, *found.span()))
    end = len(source.rstrip())
    return [*tokens, _Token("end", "", end, end)]


def _cause(text: str) -> str:
    if text in _CAUSES:
        return _CAUSES[text]
    if re.match(r"[\w.]", text):
        return f"This is neither a number nor a name in R. For a column, write `{text}`."
    if text.isascii() and text.isprintable():
        return f"'{text}' is not supported in a formula."
    name = unicodedata.name(text, "") if len(text) == 1 else ""
    described = f"U+{ord(text):04X} {name.lower()}".strip() if len(text) == 1 else repr(text)
    return f"The character {described} cannot stand here. Retype it, or backquote the name."


class _Parser:
    def __init__(self, source: str, one_line: bool = False) -> None:
        if not isinstance(source, str):
            raise FormulaError(f"A formula must be text, not {type(source).__name__}.")
        if len(source) > MAX_FORMULA_LENGTH:
            raise FormulaError(
                f"The formula has {len(source):,} characters; the limit is {MAX_FORMULA_LENGTH:,}."
            )
        self.source = source
        self.tokens = _tokenize(source, one_line)
        self.at = 0
        self.depth = 0

    @property
    def ahead(self) -> _Token:
        return self.tokens[self.at]

    def take(self) -> _Token:
        self.at += 1
        return self.tokens[self.at - 1]

    def error(self, message: str, token: _Token) -> FormulaError:
        return _pointed(message, self.source, token.start, token.end)

    def node(
        self,
        kind: str,
        value: str,
        start: int,
        args: tuple[Node, ...] = (),
        keywords: tuple[str | None, ...] = (),
    ) -> Node:
        """A node that reaches from `start` to the last token taken."""
        end = self.tokens[self.at - 1].end
        return Node(kind, value, args, keywords, source=self.source, start=start, end=end)

    def unexpected(self) -> FormulaError:
        """The error for a token that cannot follow a complete expression."""
        message = {
            ")": "This bracket closes nothing.",
            "~": "Unexpected ~. A formula has one; separate formulas with ; or a new line.",
            "=": "Unexpected =. To compare, write ==.",
            ",": "Unexpected comma. Join terms with +; decimals take a point.",
            ";": "Unexpected semicolon.",
        }.get(
            self.ahead.kind, "An operator is missing here. A name with spaces needs `backquotes`."
        )
        return self.error(message, self.ahead)

    def statements(self) -> list[Node]:
        found = []
        while self.ahead.kind != "end":
            if self.ahead.kind in (";", "newline"):
                self.take()
            else:
                found.append(self.statement())
        if not found:
            raise FormulaError("The formula is empty. Write, say, 'resp ~ 0 + item + (1 | id)'.")
        return found

    def statement(self) -> Node:
        ends = (";", "newline", "end")
        if self.ahead.kind == "~":
            raise self.error("The formula needs a left side, as in y ~ x.", self.ahead)
        left = self.expression()
        if self.ahead.kind in ends:
            raise left.error("This is not a formula: it has no ~, as in y ~ x.")
        if self.ahead.kind not in ("~", "="):
            raise self.unexpected()
        sign = self.take().kind
        right = self.expression()
        if self.ahead.kind not in ends:
            raise self.unexpected()
        return self.node("operator", sign, left.start, (left, right))

    def expression(self, floor: int = 0) -> Node:
        """Read as far as the first operator that binds no more tightly than `floor`."""
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise self.error(f"The formula is nested more than {MAX_NESTING} deep.", self.ahead)
        left = self.operand()
        while (power := _INFIX.get(self.ahead.kind, 0)) > floor:
            sign = self.take()
            if sign.kind in COMPARISONS and left.kind == "operator" and left.value in COMPARISONS:
                raise self.error("Comparisons cannot be chained. Join them with &.", sign)
            right = self.expression(power - 1 if sign.kind == "^" else power)
            left = self.node("operator", sign.kind, left.start, (left, right))
        self.depth -= 1
        return left

    def operand(self) -> Node:
        token = self.take()
        if token.kind in _PREFIX:
            inner = self.expression(_PREFIX[token.kind])
            return self.node("operator", token.kind, token.start, (inner,))
        if token.kind == "(":
            inner = self.expression()
            self.close(token)
            return self.node("paren", "(", token.start, (inner,))
        if token.kind == "number":
            return self.node("number", _normal_number(token.text), token.start)
        if token.kind == "string":
            return self.node("string", self.unquote(token), token.start)
        if token.kind == "name" and token.text in _WORD_KINDS:
            return self.node(_WORD_KINDS[token.text], token.text, token.start)
        if token.kind in ("name", "quoted"):
            if self.ahead.kind == "(":
                return self.call(token)
            return self.node("name", self.name(token), token.start)
        place = "at the end of the formula" if token.kind == "end" else f"before '{token.text}'"
        raise self.error(f"A name, a number or a bracket is missing {place}.", token)

    def call(self, function: _Token) -> Node:
        name, opening = self.name(function), self.take()
        args: list[Node] = []
        keywords: list[str | None] = []
        while self.ahead.kind == "," if args else self.ahead.kind not in (")", "end"):
            if args:
                self.take()
            keyword = None
            if self.ahead.kind in ("name", "quoted") and self.tokens[self.at + 1].kind == "=":
                keyword = self.name(self.take())
                self.take()
            first = self.ahead
            arg = self.expression()
            if keyword in _SWITCHES and arg.kind == "name" and first.text in ("T", "F"):
                arg = self.node("logical", first.text, first.start)
            args.append(arg)
            keywords.append(keyword)
        self.close(opening)
        return self.node("call", name, function.start, tuple(args), tuple(keywords))

    def close(self, opening: _Token) -> None:
        if self.ahead.kind in ("end", ";"):
            raise self.error("This bracket is never closed.", opening)
        if self.ahead.kind != ")":
            raise self.unexpected()
        self.take()

    def name(self, token: _Token) -> str:
        if token.kind == "name":
            if token.text in _UNSUPPORTED_WORDS:
                raise self.error(
                    f"R's {token.text} is not supported. For a column, write `{token.text}`.", token
                )
            return token.text
        if token.text == "``":
            raise self.error("A name cannot be empty.", token)
        return self.unquote(token)

    def unquote(self, token: _Token) -> str:
        def unescape(found: re.Match[str]) -> str:
            code = found.group(1)
            if code in _CONTROLS or code in "\\\"'` \n":
                return _CONTROLS.get(code, code)
            if code[0] in "01234567":
                return chr(int(code, 8))
            if len(code) > 1 and int(code[1:], 16) <= 0x10FFFF:
                return chr(int(code[1:], 16))
            raise self.error(f"\\{code} is not an escape in R. For a backslash, write \\\\.", token)

        return _ESCAPE.sub(unescape, token.text[1:-1])
