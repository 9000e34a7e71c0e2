"""The command line. Results go to stdout; progress, findings and errors go to stderr."""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
import warnings
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from glmmirt.api import glmer, irt
from glmmirt.data.files import read
from glmmirt.data.reshape import to_long
from glmmirt.errors import GlmmirtError, GlmmirtWarning
from glmmirt.formula.model import read_model
from glmmirt.formula.request import FAMILIES, METHODS
from glmmirt.formula.shorthand import MODELS
from glmmirt.results.fit import Fit
from glmmirt.results.summary import Summary

WIDE_FORMULA = "resp ~ -1 + item + (1|id)"
EXAMPLES = """examples:
  glmmirt fit long.csv "resp ~ -1 + item + (1|id)" --model 2PL
  glmmirt fit wide.csv --wide --model 3PL --items items.csv --scores scores.csv
  glmmirt fit herds.csv "cbind(sick, size - sick) ~ factor(period) + (1|herd)" --nAGQ 9
"""
# Passed on to `irt` or `glmer` under the same names.
OPTIONS: dict[str, dict[str, Any]] = {
    "model": {"help": f"{', '.join(MODELS)} (default: Rasch)"},
    "family": {"help": ", ".join(FAMILIES)},
    "link": {"help": "logit, probit, cloglog, log"},
    "method": {"help": f"{', '.join(METHODS)} (default: {METHODS[0]})"},
    "nAGQ": {"type": int, "metavar": "N", "help": "quadrature points; implies --glmer"},
    "item": {"metavar": "COLUMN", "help": "the items, where the formula leaves doubt"},
    "person": {"metavar": "COLUMN", "help": "the persons, where the formula leaves doubt"},
    "person_weights": {"metavar": "COLUMN", "help": "how many persons each stands for"},
    "sampling_weights": {"metavar": "COLUMN", "help": "survey weights, with sandwich errors"},
    "missing": {
        "metavar": "CODE",
        "nargs": "+",
        "action": "extend",
        "help": "responses that mean no answer",
    },
    "success": {"metavar": "VALUE", "help": "the response that counts as 1"},
    "categories": {"metavar": "VALUE", "nargs": "+", "help": "ordinal responses, lowest first"},
}
# Passed on to `read`.
READING: dict[str, dict[str, Any]] = {
    "sep": {"metavar": "CHAR", "help": "between fields (default: the header's , or ; or tab)"},
    "decimal": {"choices": [".", ","], "metavar": "MARK", "help": ". or , where 1,234 is in doubt"},
    "encoding": {"help": "such as cp1252 or utf-16 (default: UTF-8)"},
    "skip": {"type": int, "default": 0, "metavar": "N", "help": "rows above the column names"},
    "sheet": {"help": "the name of the workbook's sheet"},
}
# A spreadsheet computes a cell that begins with one of these.
_FORMULA_START = r"^(?=\s*[=+\-@]|[\t\r])(?![+-]?\d+(?:\.\d+)?$)"


def _parser() -> argparse.ArgumentParser:
    layout: dict[str, Any] = {
        "epilog": EXAMPLES,
        "formatter_class": argparse.RawDescriptionHelpFormatter,
        "allow_abbrev": False,
    }
    parser = argparse.ArgumentParser(
        "glmmirt", description="Item response models, written as lme4 formulas.", **layout
    )
    parser.add_argument("--version", action="version", version=f"glmmirt {version('glmmirt')}")
    commands = parser.add_subparsers(dest="command", required=True)
    about = "fit a model to a data file and print its summary"
    fit = commands.add_parser("fit", help=about, description=about, **layout)
    fit.add_argument("file", type=Path, help="CSV, TSV, xlsx, Parquet, SPSS or Stata")
    fit.add_argument("formula", nargs="?", help=f"with --wide, by default {WIDE_FORMULA}")
    fit.add_argument(
        "--wide",
        action="store_true",
        help="the file has a row for each person; every column is an item, but for id and those "
        "that the formula or an option names",
    )
    fit.add_argument("--glmer", action="store_true", help="fit as lme4's glmer does")
    fit.add_argument("--items", type=Path, metavar="CSV", help="write the item parameters here")
    fit.add_argument("--scores", type=Path, metavar="CSV", help="write the EAP scores here")
    for name, settings in (OPTIONS | READING).items():
        fit.add_argument(f"--{name.replace('_', '-')}", **settings)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return the exit status."""
    parser = _parser()
    arguments, rest = parser.parse_known_args(argv)
    # Before Python 3.13, argparse does not see an optional positional that follows an option.
    if arguments.formula is None and rest and not rest[0].startswith("-"):
        arguments.formula = rest.pop(0)
    if rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    try:
        _run_fit(arguments)
    except BrokenPipeError:  # as under `| head`; the flush at exit must not fail again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (GlmmirtError, OSError, MemoryError) as error:
        print(f"glmmirt: error: {str(error) or 'Out of memory.'}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("glmmirt: interrupted", file=sys.stderr)
        return 130
    return 0


def _run_fit(arguments: argparse.Namespace) -> None:
    wanted = [(arguments.items, "item_params"), (arguments.scores, "scores")]
    outputs = [(path.expanduser(), method) for path, method in wanted if path is not None]
    _check_outputs(arguments.file.expanduser(), [path for path, _ in outputs])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", GlmmirtWarning)  # each is among the findings
        fit = _fit(arguments)
    for path, table in [(path, getattr(fit, method)()) for path, method in outputs]:
        _write_csv(table, path)
    text, encoding = str(Summary(fit, decimals=3, findings=False)), sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    for finding in fit.diagnostics:
        print(f"glmmirt: note: {finding}", file=sys.stderr)


def _fit(arguments: argparse.Namespace) -> Fit:
    options = {name: value for name in OPTIONS if (value := getattr(arguments, name)) is not None}
    as_lme4 = arguments.glmer or "nAGQ" in options
    if as_lme4 and options.keys() & {"model", "method"}:
        raise GlmmirtError("--model and --method cannot go with --glmer or --nAGQ.")
    formula = arguments.formula
    data = read(arguments.file, **{name: getattr(arguments, name) for name in READING})
    if arguments.wide:
        formula = formula or WIDE_FORMULA
        if options.pop("item", None):
            raise GlmmirtError("With --wide the items are the columns, so --item has no meaning.")
        data = _stacked(data, formula, options)
    elif formula is None:
        raise GlmmirtError(f'Give a formula, such as "{WIDE_FORMULA}", or --wide.')
    return glmer(formula, data, **options) if as_lme4 else irt(formula, data, **options)


def _stacked(wide: pd.DataFrame, formula: str, options: dict[str, Any]) -> pd.DataFrame:
    """A wide file in long form, with the columns that the model uses kept as covariates."""
    person = options.pop("person", None)
    used = {column for node in read_model(formula).variables for column in node.columns}
    used |= {"id", person, *(value for key, value in options.items() if key.endswith("_weights"))}
    long = to_long(wide, [name for name in wide if name not in used], id=person)
    return long if person is None else long.assign(**{person: long["id"]})


def _check_outputs(source: Path, outputs: list[Path]) -> None:
    """Refuse before the fit, which may be long."""
    for k, path in enumerate(outputs):
        for other in [source, *outputs[:k]]:
            linked = path.exists() and other.exists() and path.samefile(other)
            if linked or path.resolve() == other.resolve():
                role = "the input" if other is source else "another output"
                raise GlmmirtError(f"'{path}' is also {role}. Choose another name.")
        if path.exists() and not path.is_file():
            raise GlmmirtError(f"Cannot write '{path}': it is not a regular file.")
        if not path.parent.is_dir():
            raise GlmmirtError(f"Cannot write '{path}': there is no folder '{path.parent}'.")


def _write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write all or nothing. A label that looks like a formula gets a leading apostrophe."""

    def as_text(values: Any) -> Any:
        return pd.Series(values, dtype=object).astype(str).replace(_FORMULA_START, "'", regex=True)

    table, target = table.reset_index(allow_duplicates=True), path.resolve()
    for k, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            table.isetitem(k, as_text(table.iloc[:, k]))
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".glmmirt-") as folder:
        draft = Path(folder, target.name)
        table.to_csv(draft, index=False, header=list(as_text(table.columns)), compression=None)
        draft.replace(target)
