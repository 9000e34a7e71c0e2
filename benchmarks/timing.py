"""Run a timing script in fresh processes, and collect its answer and its peak memory."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace

# These override OpenBLAS's own choice of kernels, which skews packages unequally.
_UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
_MAXRSS_PER_MEGABYTE = 1e6 if sys.platform == "darwin" else 1e6 / 1024


@dataclass(frozen=True)
class Timing:
    seconds: float
    loglik: float
    version: str
    megabytes: float


@dataclass(frozen=True)
class Failure:
    reason: str


def environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _UNSET}


def measure(
    command: list[str],
    repeat: int,
    repeat_below: float = float("inf"),
    variables: dict[str, str] | None = None,
) -> Timing | Failure:
    """The median of `repeat` runs, or the first run alone if it takes `repeat_below` seconds."""
    runs: list[Timing] = []
    for _ in range(repeat):
        run = _run_once(command, environment() | (variables or {}))
        if isinstance(run, Failure):
            return run
        runs.append(run)
        if runs[0].seconds >= repeat_below:
            break
    return replace(
        runs[0],
        seconds=statistics.median(run.seconds for run in runs),
        megabytes=max(run.megabytes for run in runs),
    )


def _run_once(command: list[str], environment: dict[str, str]) -> Timing | Failure:
    with tempfile.TemporaryFile("w+") as output:
        try:
            process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
        except OSError as error:
            return Failure(str(error))
        # Unlike Popen.wait, wait4 gives the resource use of this one child.
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        lines = [line.strip() for line in output if line.strip() not in ("", "Execution halted")]

    answers = [json.loads(line) for line in lines if line.startswith('{"')]
    if process.returncode or not answers:
        return Failure(lines[-1] if lines else f"exit status {process.returncode}")
    answer = answers[-1]
    # R writes a missing number as the text "NA".
    loglik = answer["loglik"] if isinstance(answer["loglik"], int | float) else float("nan")
    megabytes = usage.ru_maxrss / _MAXRSS_PER_MEGABYTE
    return Timing(answer["seconds"], loglik, answer["version"], megabytes)
