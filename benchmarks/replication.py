"""What the simulation studies share: seeds, options, a pool of processes, and Markdown rows."""

import argparse
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from typing import TypeVar

import numpy as np

from glmmirt.progress import Progress

T = TypeVar("T")

MISSED = " **missed**"


def generator(name: str, number: int) -> np.random.Generator:
    """A stream that does not depend on which other rows run, or in which process."""
    return np.random.default_rng([zlib.crc32(name.encode()), number])


def count(text: str) -> int:
    """An option that is a whole number of at least 1."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def study_parser(about: str | None, names: list[str], times: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=about)
    add = parser.add_argument
    add("--replications", type=count, default=times, help=f"data sets a row (default: {times})")
    add("--only", nargs="+", choices=names, default=names, metavar="NAME", help=", ".join(names))
    add("--jobs", type=count, default=1, help="processes (default: 1)")
    return parser


@contextmanager
def processes(jobs: int) -> Iterator[Callable]:
    """A `map` over that many processes."""
    with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
        yield pool.map if jobs > 1 else map


def repeat(task: Callable[[str, int], T], name: str, times: int, mapper: Callable) -> list[T]:
    results: list[T] = []
    with Progress(True) as progress:
        for result in mapper(task, [name] * times, range(times)):
            results.append(result)
            progress(f"{name}: {len(results)} of {times}")
    return results


def line(cells: Sequence[str], header: bool = False) -> str:
    """A row of a Markdown table, with the rule that follows a header."""
    return f"| {' | '.join(cells)} |" + (f"\n{'|---' * len(cells)}|" if header else "")
