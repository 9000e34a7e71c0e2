"""Check glmmirt's log-likelihoods, and lay the timings out in Markdown."""

import math
import statistics
from dataclasses import dataclass

from timing import Failure, Timing
from workloads import Peer, Workload


@dataclass(frozen=True)
class Result:
    workload: Workload
    seed: int
    ours: Timing | Failure
    peers: dict[Peer, Timing | Failure]

    @property
    def timed_peers(self) -> dict[Peer, Timing]:
        """The peers that ran, fastest first."""
        timed = [(peer, run) for peer, run in self.peers.items() if isinstance(run, Timing)]
        return dict(sorted(timed, key=lambda pair: pair[1].seconds))

    @property
    def checks(self) -> dict[str, bool]:
        """For each yardstick that applies, whether glmmirt's log-likelihood passes."""
        if isinstance(self.ours, Failure):
            return {}
        loglik, workload = self.ours.loglik, self.workload
        checks = {} if math.isfinite(loglik) else {"finiteness": False}
        if workload.file or self.seed == 1:
            checks["known maximum"] = abs(loglik - workload.maximum) <= workload.tolerance
        for peer, run in self.timed_peers.items():
            if peer.slack is not None and math.isfinite(run.loglik):
                checks[peer.label] = loglik >= run.loglik - peer.slack
        return checks

    @property
    def wrong(self) -> bool:
        return not all(self.checks.values())

    @property
    def ratio(self) -> float | None:
        """The fastest peer's time over glmmirt's. A wrong answer earns no ratio."""
        if isinstance(self.ours, Failure) or self.wrong or not self.timed_peers:
            return None
        return min(run.seconds for run in self.timed_peers.values()) / self.ours.seconds


def markdown(results: list[Result]) -> str:
    """The table, the geometric mean, the versions, and the reason for each failure."""
    rows = [_cells(result) for result in results]
    table = [list(rows[0]), ["---"] * len(rows[0]), *(list(row.values()) for row in rows)]
    lines = [f"| {' | '.join(cells)} |" for cells in table]

    if ratios := [result.ratio for result in results if result.ratio is not None]:
        mean = statistics.geometric_mean(ratios)
        lines += ["", f"Geometric mean: {mean:.1f}, on {len(ratios)} of {len(results)} workloads."]

    versions, failures = {}, []
    for result in results:
        runs = {"glmmirt": result.ours} | {peer.label: run for peer, run in result.peers.items()}
        for label, run in runs.items():
            if isinstance(run, Timing):
                versions[label] = f"{label} {run.version}"
            else:
                failures.append(f"- {label} failed on {result.workload.label}: {run.reason}")
    lines += ["", f"Seed {results[0].seed}. Versions: {', '.join(versions.values()) or 'none'}."]
    return "\n".join([*lines, "", *failures]).strip()


def _cells(result: Result) -> dict[str, str]:
    ours, ratio, least = result.ours, result.ratio, result.workload.least_ratio
    peers = [f"{peer.label} {run.seconds:.3g}" for peer, run in result.timed_peers.items()]
    return {
        "Workload": result.workload.label,
        "glmmirt, s": f"{ours.seconds:.3g}" if isinstance(ours, Timing) else "failed",
        "Peers, s (fastest first)": ", ".join(peers),
        "Ratio": "" if ratio is None else f"{ratio:.1f}",
        "Least ratio": f"{least} (missed)" if ratio is not None and ratio < least else str(least),
        "Peak MB": f"{ours.megabytes:.0f}" if isinstance(ours, Timing) else "",
        "Log-likelihood": f"{ours.loglik:.3f}" if isinstance(ours, Timing) else "",
        "Checked against": ", ".join(
            name if passed else f"{name} (WRONG)" for name, passed in result.checks.items()
        )
        or "nothing",
    }
