"""Response trees: each answer as the binary choices that lead to it."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.arrays import Array
from glmmirt.data.frames import as_frame
from glmmirt.data.labels import label
from glmmirt.data.responses import blank
from glmmirt.data.table import Column, Table
from glmmirt.errors import GlmmirtError, listing

COLUMNS = ("item", "question", "node", "resp")


def to_tree(
    data: Any, mapping: Any, *, item: str = "item", resp: str = "resp", missing: Any = None
) -> pd.DataFrame:
    """Expand each answer into a binary response at each node of a tree that it passes.

    Parameters
    ----------
    data : DataFrame or path
        Long data, with a row for each answer.
    mapping : DataFrame or nested list
        A row for each response and a column for each node, holding 0 or 1 for the branch taken,
        and missing where the node is not reached. A frame's index has the responses. The rows of
        a list are a categorical's levels, or the numbers that occur, in order; its nodes are
        `node1`, `node2`, ...
    item, resp : str
        The columns of items and answers.
    missing : value or list, optional
        Codes that mean no answer.

    Returns
    -------
    DataFrame
        The other columns of `data`, then `item` (`<question>_<node>`), `question` (the original
        item), `node` and `resp`. A missing answer is missing at every node.

    Examples
    --------
    >>> mapping = pd.DataFrame({"try": [0, 1, 1], "win": [None, 0, 1]}, ["skip", "wrong", "right"])
    >>> data = pd.DataFrame({"id": [1, 1], "item": ["q1", "q2"], "resp": ["wrong", "skip"]})
    >>> to_tree(data, mapping)
       id    item question node  resp
    0   1  q1_try       q1  try     1
    1   1  q1_win       q1  win     0
    2   1  q2_try       q2  try     0
    """
    frame = as_frame(data)
    table = Table(frame)
    if not isinstance(item, str) or not isinstance(resp, str) or item == resp:
        raise GlmmirtError("item and resp must name two different columns.")
    questions, answers = table[item], blank(table[resp], missing)
    others = frame.drop(columns=[item, resp])
    if clashes := [name for name in COLUMNS if name in others.columns]:
        raise GlmmirtError(
            f"The tree makes its own columns {listing(COLUMNS)}, so rename or drop "
            f"{listing(clashes)} in the data."
        )
    if gaps := (questions.codes < 0).sum():
        raise GlmmirtError(f"The column '{item}' is missing in {gaps} row(s).")

    tree = _as_tree(mapping, frame[resp], answers)
    branches = _branches(tree)
    _require_distinct(tree, branches)
    taken = np.r_[branches, np.full((1, tree.shape[1]), np.nan)][_rows_of(answers, tree, resp)]
    row, node = np.nonzero(~np.isnan(taken) | (answers.codes < 0)[:, None])
    y = taken[row, node]

    question, names = pd.factorize(frame[item], sort=frame[item].dtype == "category")
    labels = pd.Index([f"{label(q)}_{n}" for q in names.tolist() for n in tree.columns])
    if not labels.is_unique:
        raise GlmmirtError(
            f"Different items and nodes would share the label {listing(_repeats(labels))}. "
            "Rename the nodes."
        )
    pairs = pd.Categorical.from_codes(question[row] * tree.shape[1] + node, labels)
    return (others.iloc[row].reset_index(drop=True)).assign(
        item=pairs.remove_unused_categories(),
        question=pd.Categorical.from_codes(question[row], names.tolist()),
        node=pd.Categorical.from_codes(node, tree.columns),
        resp=y if np.isnan(y).any() else y.astype(int),
    )


def _repeats(labels: pd.Index) -> pd.Index:
    return labels[labels.duplicated()].unique()


def _as_tree(mapping: Any, given: pd.Series, answers: Column) -> pd.DataFrame:
    """The mapping with its responses and nodes as labels."""
    if isinstance(mapping, pd.DataFrame):
        return mapping.rename(index=label, columns=label)
    cells = np.array(mapping if isinstance(mapping, list | tuple | np.ndarray) else None, object)
    if cells.ndim != 2:
        raise GlmmirtError(
            "mapping must be a pandas frame, or lists of equal length, with a row for each "
            "response and a column for each node."
        )
    responses = answers.values[np.unique(answers.codes[answers.codes >= 0])]
    advice = "Give mapping as a frame whose index has the responses."
    if given.dtype == "category":
        levels = given.cat.categories
        responses = levels if len(levels) == len(cells) else levels[levels.isin(responses)]
    elif responses.inferred_type in ("integer", "floating", "mixed-integer-float", "boolean"):
        responses = responses.sort_values()
    else:
        raise GlmmirtError(f"Words have no order in which to match a list's rows. {advice}")
    if len(responses) != len(cells):
        raise GlmmirtError(
            f"mapping has {len(cells)} rows, for the {len(responses)} responses "
            f"{listing(map(label, responses))}. {advice}"
        )
    nodes = [f"node{k + 1}" for k in range(cells.shape[1])]
    return pd.DataFrame(cells, [label(value) for value in responses], nodes)


def _branches(tree: pd.DataFrame) -> Array:
    """Responses x nodes: 0, 1 or NaN."""
    if tree.empty:
        raise GlmmirtError("mapping needs a row for each response and a column for each node.")
    for what, labels in (("response", tree.index), ("node", tree.columns)):
        if not labels.is_unique:
            raise GlmmirtError(f"mapping repeats the {what} {listing(_repeats(labels))}.")
    cells = tree.astype(object).where(tree.notna(), np.nan).to_numpy()
    if wrong := [cell for cell in cells[~pd.isna(cells)] if cell not in (0, 1)]:
        raise GlmmirtError(f"mapping may hold only 0, 1 and missing values, not {wrong[0]!r}.")
    return cells.astype(float)


def _require_distinct(tree: pd.DataFrame, branches: Array) -> None:
    """Every node must split some responses, and some node each pair of responses."""
    if (idle := ~((branches == 0).any(0) & (branches == 1).any(0))).any():
        raise GlmmirtError(
            f"Each node needs a response with 0 and one with 1, unlike "
            f"{listing(tree.columns[idle])}. Are the responses in the rows of mapping?"
        )
    for i, j in combinations(range(len(tree)), 2):
        if not (branches[i] + branches[j] == 1).any():
            raise GlmmirtError(
                f"mapping is ambiguous: no node sends '{tree.index[i]}' and '{tree.index[j]}' "
                "different ways. To merge them, recode the data first."
            )


def _rows_of(answers: Column, tree: pd.DataFrame, name: str) -> Array:
    """Each answer's row of the mapping; -1 where there is no answer."""
    texts = pd.Index([label(value) for value in answers.values.tolist()], dtype=object)
    position = tree.index.get_indexer(texts)
    counts = np.bincount(answers.codes + 1, minlength=len(texts) + 1)[1:]
    if unmapped := [
        f"{texts[k]} ({counts[k]:,} rows)" for k in np.flatnonzero(counts * position < 0)
    ]:
        raise GlmmirtError(
            f"mapping has no row for these values of '{name}': {listing(unmapped)}. Its index has "
            f"{listing(tree.index)}. If they mean no answer, list them in missing=."
        )
    return np.r_[position, -1][answers.codes]
