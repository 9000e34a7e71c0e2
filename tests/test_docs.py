"""The README, docs and vignettes: their examples run, and print what they show."""

import ast
import doctest
import re
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from glmmirt import limits

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("vignettes/*.md"))]
FENCE = re.compile(r"^```([^\n]*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def blocks(page):
    return FENCE.findall(page.read_text("utf-8"))


@pytest.fixture
def headless():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@each_page
@pytest.mark.usefixtures("headless")
def test_examples(page):
    names, runner = {}, doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    for language, code in blocks(page):
        if language == "pycon":
            session = doctest.DocTestParser().get_doctest(code, names, page.name, str(page), 0)
            assert not runner.run(session, clear_globs=False).failed
            names = session.globs
        elif language.endswith("python"):
            # As an interactive session would, so that whatever a notebook displays is rendered.
            for statement in ast.parse(code).body:
                exec(compile(ast.Interactive([statement]), str(page), "single"), names)


@each_page
def test_links_lead_to_files(page):
    for target in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target


def test_the_readmes_commands(capsys):
    first, second, *_ = (code.strip() for kind, code in blocks(PAGES[0]) if kind == "sh")
    exec(shlex.split(first)[-1], {})
    assert "-2658.805" in capsys.readouterr().out
    assert second == (ROOT / ".ci" / "run").read_text("utf-8").splitlines()[-1]


def test_every_limit_is_documented():
    text = (ROOT / "docs" / "limits.md").read_text("utf-8")
    for name, value in vars(limits).items():
        assert not name.isupper() or f"| {value:,} | `{name}` |" in text
