"""Term algebra against `terms` and `model.matrix` of R 4.5, and `findbars` of lme4 2.0."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from glmmirt.errors import FormulaError
from glmmirt.formula.syntax import parse_expression
from glmmirt.formula.terms import expand, full_coding, render
from glmmirt.limits import MAX_NESTING


def read(text):
    return expand(parse_expression(text))


def name(variables):
    return ":".join(variable.text for variable in variables)


def labels(terms):
    return " ".join(["1"] * terms.intercept + [name(term) for term in terms.terms])


def total(count):
    return " + ".join(f"x{k}" for k in range(count))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-1 + a", "a"),
        ("a - 1", "a"),
        ("(0 + a) + x", "a x"),
        ("0 + a + 1", "1 a"),
        ("a - 0", "1 a"),
        ("0 + a - (b - 1)", "1 a"),
        ("a*b*c", "1 a b c a:b a:c b:c a:b:c"),
        ("b:a + a + a:b", "1 a b:a"),
        ("(a + b):(c + x)", "1 a:c a:x b:c b:x"),
        ("(a + b)/c", "1 a b a:b:c"),
        ("a/(b + c)", "1 a a:b a:c"),
        ("(a + b) %in% (c + x)", "1 a:c:x b:c:x"),
        ("(a + b + c)^2 - a:c", "1 a b c a:b b:c"),
        ("(a + b)^1000000000", "1 a b a:b"),
        ("I(x ^ 2) + I(x**2) + a:a", "1 I(x^2) a"),
        ("(x > 0):a", "1 x > 0:a"),
        ("(x | g) + a:x", "1 a:x"),
    ],
)
def test_fixed_terms_are_rs(text, expected):
    assert labels(read(text)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(x | a)", ["1 x|a"]),
        ("(1 | a:b)", ["1|a:b"]),
        ("(1 | a/b)", ["1|b:a", "1|a"]),
        ("(1 | a/b/c)", ["1|c:b:a", "1|b:a", "1|a"]),
        ("(1 | a:b/c)", ["1|c:b:a", "1|b:a"]),
        ("(1 | a*b)", ["1|a", "1|b", "1|a:b"]),
        ("(1 | a) + (1 | a)", ["1|a", "1|a"]),
        ("(x*z || a)", ["1|a", "x|a", "z|a", "x:z|a"]),
        ("(x - 1 || a)", ["x|a"]),
        ("(x || a/b)", ["1|b:a", "1|a", "x|b:a", "x|a"]),
        ("diag(0 + x | a/b)", ["x|b:a", "x|a"]),
    ],
)
def test_random_terms_are_lme4s(text, expected):
    terms = read(text)
    assert labels(terms) == "1"
    assert [f"{labels(bar.terms)}|{name(bar.group)}" for bar in terms.bars] == expected
    assert {(bar.diagonal, bar.split) for bar in terms.bars} == {("diag" in text, "||" in text)}


def test_a_repeated_offset_counts_once():
    terms = read("offset(log(n)) + a + offset(theta) + offset(log( n ))")
    assert [offset.text for offset in terms.offsets] == ["log(n)", "theta"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a*b", "- - --"),
        ("0 + a + b", "F -"),
        ("0 + x + a", "- F"),
        ("a:b", "FF"),
        ("a + a:b", "- F-"),
        ("a:x", "F-"),
        ("x + a:x", "- --"),
        ("0 + x + a:x", "- -F"),
        ("0 + a:x + b", "F F-"),
        ("0 + a:x + b:x", "F- --"),
        ("a:x + a:b", "F- F-"),
        ("a:b + a:b:c", "FF FF-"),
        ("0 + a:b + a:c", "FF F-"),
    ],
)
def test_coding_is_model_matrixs(text, expected):
    coding = full_coding(read(text), lambda node: node.text != "x")
    assert " ".join("".join("-F"[full] for full in term) for term in coding) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (".", "Name the columns"),
        ("x + 2", "0 and 1"),
        ("'x'", "backquotes"),
        ("TRUE", "not a term"),
        ("1/x", "no variable here"),
        ("x*1", "no variable here"),
        ("x^0.5", "whole number"),
        ("x^z", "whole number"),
        ("a + x > 0", "use I"),
        ("!x", "use I"),
        ("a %in% c(1, 2)", "membership"),
        ("I(Log(x))", "Did you mean 'log'"),
        ("offset(eval(x))", "Unknown function 'eval'"),
        ("x + 1 | id", "brackets of its own"),
        ("x:(1 | id)", "random term cannot be part"),
        ("(x + (1 | id))^2", "random term cannot be part"),
        ("x - (1 | id)", "random term cannot be subtracted"),
        ("(1 | id) - 1", "lme4 ignores"),
        ("(1 | a | b)", "one bar"),
        ("((1 | a) | b)", "inside a random term"),
        ("(0 | a)", "no effects"),
        ("(x | 1)", "grouping variables"),
        ("(x | a - b)", "grouping variables"),
        ("diag(x)", "single bar"),
        ("diag(x || a)", "single bar"),
        ("a*offset(x)", "offset cannot be part"),
        ("a - offset(x)", "offset cannot be subtracted"),
        ("(offset(x) | a)", "offset cannot stand inside"),
        ("I(offset(x))", "term of its own"),
        ("offset(x, z)", "one expression"),
        pytest.param(total(40).replace("+", "*"), "too many terms", id="2^40 terms"),
        pytest.param(f"({total(2000)})^2", "too many terms", id="2000^2 terms"),
        pytest.param(total(200).replace("+", ":"), "at most", id="order 200"),
    ],
)
def test_anything_else_is_a_pointed_error(text, message):
    with pytest.raises(FormulaError, match=rf"(?s){message}.*\^$"):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "1",
        "0",
        "0 + item + item:theta + offset(log(n)) + (1 | id) + diag(0 + g | id)",
        "b:a + a",
        "-(b + a + c) + a:c + b:a",
        '(g == "M"):`my var`',
        "(1 + x + z || id) + (0 + x || id)",
        pytest.param(total(2000), id="2000 terms"),
    ],
)
def test_rendered_text(text):
    assert render(read(text)) == text


def test_the_deepest_formula_expands():
    depth = MAX_NESTING - 2
    assert labels(read("(" * depth + "a" + " + b)" * depth)) == "1 a b"


formulas = st.recursive(
    st.sampled_from(
        [*"abcdabcd01", "(a > 0)", "offset(n)", "(b*a || g/h)", "(0 + a | g)", "diag(a | g:h)"]
    ),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(
            ["{} + {}", "{} - {}", "({}):({})", "{}*{}", "{}/{}", "{} %in% {}", "({} + {})^2"]
        ),
        inner,
        inner,
    ),
    max_leaves=8,
)


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(formulas)
def test_rendering_keeps_the_terms(text):
    try:
        terms = read(text)
    except FormulaError:
        return
    assert read(render(terms)) == terms
