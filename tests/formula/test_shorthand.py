"""`model=` only rewrites the formula, by the roles of its columns."""

import pytest

import glmmirt as gi


@pytest.mark.parametrize(
    ("terms", "model", "written"),
    [
        ("-1 + item + (1|id)", None, "0 + item + offset(theta); theta ~ (1 | id)"),
        ("0 + item + (1|id)", "1pl", "0 + item + theta; theta ~ (1 | id)"),
        ("item + x + g + (1|id)", "2PL", "item + item:theta; theta ~ x + g + (1 | id)"),
        ("0 + g + (1|id)", "Rasch", "offset(theta); theta ~ g + (1 | id)"),
        (
            "0 + item + offset(x) + (1|id)",
            "2PL",
            "0 + item + item:theta + offset(x); theta ~ (1 | id)",
        ),
        ("1 + (1|id) + (1|item)", "2PL", "theta + (1 + theta | item); theta ~ (1 | id)"),
    ],
)
def test_the_written_out_formula_gives_the_same_fit(data, terms, model, written):
    fit = gi.irt(f"y ~ {terms}", data, model)
    assert fit.formula == f"y ~ {written}"
    again = gi.irt(fit.formula, data)
    assert (again.loglik, again.df) == pytest.approx((fit.loglik, fit.df))


def test_the_trait_avoids_a_columns_name(data):
    data = data.assign(theta=data.x)
    fit = gi.irt("y ~ 0 + item + (1|id)", data, "2PL")
    assert gi.irt(fit.formula, data).loglik == pytest.approx(fit.loglik)
    assert "theta" in fit.scores()


@pytest.mark.parametrize(
    "terms", ["0 + g + item", "0 + x", "0 + g:x", "0 + x + x:kind", "0 + g + t:kind", "item * g"]
)
def test_moving_terms_keeps_the_rasch_model(data, terms):
    formula = f"y ~ {terms} + (1|id)"
    moved, plain = gi.irt(formula, data, method="laplace"), gi.glmer(formula, data)
    assert (moved.loglik, moved.df) == pytest.approx((plain.loglik, plain.df), abs=1e-4)


@pytest.mark.parametrize(
    ("bars", "unique"),
    [
        ("(1|school/{})", "(1|school) + (1|id)"),
        ("(1|school) + (1|school:{})", "(1|school) + (1|id)"),
        ("(1|school:{})", "(1|id)"),
    ],
)
@pytest.mark.parametrize("column", ["id", "pupil"])
def test_ids_may_restart_in_each_school(data, bars, unique, column):
    fit = gi.irt(f"y ~ 0 + item + x + {bars.format(column)}", data.assign(id=data.pupil), "2PL")
    expected = gi.irt(f"y ~ 0 + item + x + {unique}", data, "2PL")
    assert fit.loglik == pytest.approx(expected.loglik, abs=2e-3)
    assert len(fit.scores()) == 200


def test_roles_are_found_under_other_names(data):
    renamed = data.rename(columns={"id": "who", "item": "q"})
    fit = gi.irt("y ~ kind + g + (1|q) + (1|who)", renamed)
    assert (len(fit.item_params()), len(fit.scores())) == (10, 200)


def test_integer_items_are_a_factor_only_in_irt(data):
    numbered, formula = data.assign(item=data.item.str[1].astype(int)), "y ~ 0 + item + (1|id)"
    assert gi.irt(formula, numbered).loglik == pytest.approx(gi.irt(formula, data).loglik)
    assert "factor(item)" in " ".join(gi.glmer(formula, numbered).diagnostics)
    unusual = numbered.rename(columns={"item": "q"})
    with pytest.raises(gi.GlmmirtError, match="item="):
        gi.irt("y ~ 0 + q + (1|id)", unusual)
    assert gi.irt("y ~ 0 + q + (1|id)", unusual, item="q").df == 11


@pytest.mark.parametrize(
    ("formula", "arguments", "message"),
    [
        ("y ~ item:theta; theta ~ (1|id)", {"model": "2PL"}, "written out"),
        ("y ~ item:theta", {}, "needs a formula of its own"),
        ("y ~ item:x; x ~ (1|id)", {}, "another name"),
        ("y ~ item + x", {"model": "2PL"}, "random term for persons"),
        ("y ~ item + (1|id)", {"model": ""}, "no model"),
        ("y ~ item + (1|id)", {"item": "id", "person": "id"}, "both name"),
    ],
)
def test_refusals(data, formula, arguments, message):
    with pytest.raises(gi.GlmmirtError, match=message):
        gi.irt(formula, data, **arguments)
