"""The parser against R's `deparse`, and what it says about text that it cannot read."""

import contextlib
import copy
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from glmmirt.errors import FormulaError, GlmmirtError, listing, nearest
from glmmirt.formula.syntax import parse, parse_expression
from glmmirt.limits import MAX_FORMULA_LENGTH, MAX_NESTING

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)


def bracketed(node):
    if node.kind != "operator":
        return node.text
    parts = [bracketed(arg) for arg in node.args]
    return f"[{node.value}{parts[0]}]" if len(parts) == 1 else f"[{node.value.join(parts)}]"


@pytest.mark.parametrize(
    ("text", "deparsed"),
    [
        ("I( x ** 2 )", "I(x^2)"),
        ("(1|a / b)", "(1 | a/b)"),
        ("poly(x,2,raw=T)", "poly(x, 2, raw = T)"),
        ("as.numeric(item=='q3'&g==\"M\")", 'as.numeric(item == "q3" & g == "M")'),
        ("a %% b+a %/% b-a%in%b", "a%%b + a%/%b - a %in% b"),
        ("a*- b : c", "a * -b:c"),
        ("a+! b", "a + !b"),
        ("`my var`+`x.1`+`if`+`_a`+`2b`", "`my var` + x.1 + `if` + `_a` + `2b`"),
        ("c(100000,123456,.0001,0.001,1.50,1e3L)", "c(1e+05, 123456, 1e-04, 0.001, 1.5, 1000L)"),
        (r"""'it\'s "\u00e9"\n'""", r'''"it's \"é\"\n"'''),
        ("größe", "größe"),
    ],
)
def test_text_is_rs_deparse(text, deparsed):
    assert parse_expression(text).text == deparsed


@pytest.mark.parametrize("literal", ["0.30000000000000004", "9007199254740993"])
def test_long_numbers_keep_their_value(literal):
    assert parse_expression(literal).text == literal


@pytest.mark.parametrize(
    ("text", "tree"),
    [
        ("a-b-c", "[[a-b]-c]"),
        ("a^b^c", "[a^[b^c]]"),
        ("-a^b", "[-[a^b]]"),
        ("-a:b", "[[-a]:b]"),
        ("a^-b*c", "[[a^[-b]]*c]"),
        ("a*b%in%c:d", "[a*[b%in%[c:d]]]"),
        ("!a==b&c|d", "[[[![a==b]]&c]|d]"),
        ("1+x|a/b", "[[1+x]|[a/b]]"),
    ],
)
def test_precedence_is_rs(text, tree):
    assert bracketed(parse_expression(text)) == tree


def test_statements_end_where_a_reader_expects():
    statements = parse("""
        y ~ a +   # a comment; with a semicolon
            b

            - 1 + ifelse(g == "#;",
                         1, 0)
        theta ~
            (1 | id); lower = 1/options;
    """)
    assert [node.text for node in statements] == [
        'y ~ a + b - 1 + ifelse(g == "#;", 1, 0)',
        "theta ~ (1 | id)",
        "lower = 1/options",
    ]
    assert [node.value for node in statements] == ["~", "~", "="]


def test_columns_are_names_only():
    node = parse_expression("poly(`b c`, 2, raw = T) + log(a, base = F) + I(a > TRUE)")
    assert node.columns == ("b c", "a", "F")


def test_an_error_points_into_its_line():
    node = parse("y ~ x\n   theta ~ log(age) + g")[1].args[1].args[0]
    assert str(node.error("No.")) == "No.\n    theta ~ log(age) + g\n            ^^^^^^^^"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("  # nothing", "empty"),
        ("y + x", "no ~"),
        ("~ x", "left side"),
        ("y ~ x +", "missing at the end"),
        ("y ~ x z", "operator is missing"),
        ("y ~ x ~ z", "Unexpected ~"),
        ("y ~ (1|id", "never closed"),
        ("y ~ log(", "never closed"),
        ("y ~ x)", "closes nothing"),
        ("y ~ f(x,)", "missing before"),
        ("y ~ I(g = 1 = 2)", "write =="),
        ("y ~ I(g == 'a)", "quote is never closed"),
        ("y ~ I(g == \u201ca\u201d)", "curly quote"),
        ("y ~ \u22121 + x", "typographic dash"),
        ("y \u223c x", "typographic tilde"),
        ("y ~ x\u200b", "zero width space"),
        ("y ~ I(0 < x < 1)", "chained"),
        ("y ~ I(x<-1)", "Assignment"),
        ("y ~ d$x", "without the data frame"),
        ("y ~ splines::ns(x)", "without the package"),
        ("f =~ a + b", "lavaan"),
        ("y ~ a %*% b", "not supported"),
        ("y ~ 2x", "`2x`"),
        ("y ~ NA", "not supported"),
        ("y ~ ``", "cannot be empty"),
        (r"y ~ I(g == '\d')", "not an escape"),
        ("y ~ __import__('os')", "neither a number nor a name"),
        (None, "must be text"),
    ],
)
def test_faults_are_named(text, message):
    with pytest.raises(FormulaError, match=message):
        parse(text)


def test_a_long_sum_needs_no_deep_recursion():
    text = "y ~ " + " + ".join(f"x{k}" for k in range(2000))
    (node,) = parse(text)
    assert node.text == text
    assert len(node.columns) == 2001
    assert pickle.loads(pickle.dumps(node)) == copy.deepcopy(node) == node


@pytest.mark.parametrize(("opening", "closing"), [("(", ")"), ("I(", ")"), ("-", ""), ("x^", "")])
def test_nesting_is_limited(opening, closing):
    deepest = opening * (MAX_NESTING - 1) + "x" + closing * (MAX_NESTING - 1)
    assert parse_expression(deepest).text == deepest
    with pytest.raises(FormulaError, match="nested more than") as caught:
        parse("y ~ " + opening * 1000 + "x" + closing * 1000)
    assert len(str(caught.value)) < 400


def test_length_is_limited():
    with pytest.raises(FormulaError, match="the limit is"):
        parse("y ~ " + "x" * MAX_FORMULA_LENGTH)


def test_wording_helpers():
    assert nearest("GENDER", ["item", "gender"]) == " Did you mean 'gender'?"
    assert nearest("age", ["item"]) == ""
    assert listing(range(3)) == "0, 1, 2"
    assert listing(range(15), most=3) == "0, 1, 2 and 12 more"


OPERATORS = ["+", "-", "*", "/", "^", ":", "%in%", "%%", "%/%", "&", "|", "||"]
PIECES = [*OPERATORS, *"xT01.eL()~=;,\n#'\"`\\!< ", "f(", "raw=", "y~"]


def quoted(mark):
    return st.text(min_size=1, max_size=4).map(
        lambda text: mark + text.replace("\\", "\\\\").replace(mark, "\\" + mark) + mark
    )


expressions = st.recursive(
    st.sampled_from(["x", "a.b", "T", "`T`", "TRUE", "`TRUE`", "Inf", "2L"])
    | st.floats(min_value=0, allow_infinity=False).map(repr)
    | st.integers(min_value=0).map(str)
    | quoted("`")
    | quoted("'"),
    lambda inner: (
        st.builds("{} {} {}".format, inner, st.sampled_from(OPERATORS), inner)
        | st.builds(
            str.format,
            st.sampled_from(["({})", "-{}", "!{}", "f({}, raw = {})", "(({}) < ({}))"]),
            inner,
            inner,
        )
    ),
    max_leaves=8,
)


@seeded
@given(st.text() | st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_text_is_read_or_refused(text):
    for candidate in (text, "y ~ " + text):
        with contextlib.suppress(GlmmirtError):
            assert parse(candidate)


@seeded
@given(expressions)
def test_deparsed_text_gives_the_same_tree(text):
    node = parse_expression(text)
    assert parse_expression(node.text) == node
