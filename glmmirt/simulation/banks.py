"""Responses to a bank's items."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from glmmirt.data.reshape import to_long
from glmmirt.measurement.answers import ROLES
from glmmirt.measurement.bank import ItemBank
from glmmirt.simulation.designs import persons_for


def from_bank(bank: ItemBank, persons: Any, theta: Any, rng: np.random.Generator) -> pd.DataFrame:
    """Every item's answer, from persons of the given abilities or of the bank's population."""
    if theta is None:
        theta = bank._draw_abilities(persons_for(persons, len(bank)), rng)
    abilities, items = bank._own.abilities(theta)[0], bank._own.items
    drawn = items.family.draw(items.channels(abilities), rng)
    answers = {}
    for name, ordinal, y in zip(bank.items, items.ordinal, drawn, strict=True):
        # A fit's bank scores answers in the coding of that fit's data.
        coding = bank._own.labels.codings.get("ordered" if ordinal else "binary")
        numeric = coding is not None and all(text.isdecimal() for text in coding.labels)
        answers[name] = np.array(coding.labels, int if numeric else object)[y] if coding else y
    long = to_long(pd.DataFrame(answers).set_axis(range(len(bank)), axis=1))
    long["item"] = long["item"].cat.rename_categories(list(bank.items))
    traits = bank.traits if len(bank.traits) > 1 else ["theta"]
    true = {f"true_{t}": own.repeat(len(bank)) for t, own in zip(traits, abilities, strict=True)}
    names = {role: bank._own.labels.column(role) for role in ROLES}
    return long.rename(columns=names).assign(**true)
