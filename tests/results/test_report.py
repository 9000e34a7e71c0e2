"""The HTML report."""

import re
from base64 import b64decode
from xml.etree import ElementTree

import pytest

import glmmirt as gi
from glmmirt.results import report

RASCH = "resp ~ 0 + item + (1|id)"


@pytest.fixture
def page(tmp_path):
    def written(fit):
        fit.report(tmp_path / "page.html")
        return (tmp_path / "page.html").read_text("utf-8")

    return written


def test_the_page_has_the_fit_and_keeps_labels_as_text(page):
    data = gi.datasets.simulated_exam(persons=200, items=5)
    labels = ["<b>", "$x$", "=1+1", "数学", "a&b"]
    fit = gi.irt(RASCH, data.assign(item=data["item"].cat.rename_categories(labels)))
    text = page(fit)
    for number in (
        fit.loglik,
        fit.model_fit()["m2"],
        *fit.item_params()["b"],
        *fit.item_fit()["infit"],
    ):
        assert f">{number:.3f}<" in re.sub(r">\s+", ">", text)
    assert "&lt;b&gt;" in text
    assert text.count("Item parameters") == 1
    assert not re.search("<b>|<script|<link|https?:|Left out", text)
    images = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', text)
    assert len(images) == text.count("src=") == 5
    assert set(labels) <= set(ElementTree.fromstring(b64decode(images[0])).itertext())


def test_a_refused_or_long_check_is_left_out_with_its_reason(page, monkeypatch):
    monkeypatch.setattr(report, "MOST_FOR_PAIRS", 4)
    fit = gi.irt(RASCH, gi.datasets.simulated_exam(persons=100, items=5), method="jml")
    shown, left_out = page(fit).split("<h2>Left out</h2>")
    assert "<h3>Item fit: mean squares</h3>" in shown
    assert "<h3>Model fit</h3>" not in shown
    assert "needs consistent estimates" in left_out
    assert "at most 4 items" in left_out


def test_a_model_without_items_has_its_random_effects(page):
    fit = gi.glmer("cbind(incidence, size - incidence) ~ period + (1 | herd)", gi.datasets.cbpp())
    assert 'alt="Random effects of herd"' in page(fit)
