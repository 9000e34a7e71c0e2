"""Elementary symmetric functions, and the moments of responses given their total.

With p[i, k] the probability of category k of item i at any one ability, the function of order s
of the first i items is

    g[i, s] = sum over k of p[i, k] g[i - 1, s - k]

It is kept as a logarithm. All else is made from the steps P(Y_i = k | Y_1 + ... + Y_i = s), which
are the shares of that sum, by averaging. So no length of test overflows, and no order of g is
taken from a difference. The last axis of every array runs over booklets of one length.
"""

from __future__ import annotations

import numpy as np

from glmmirt.arrays import Array

NEVER = -1e6  # the log of a probability of 0; finite, so that differences are defined


class Symmetric:
    """The functions of `log_p`: items x categories x booklets."""

    def __init__(self, log_p: Array) -> None:
        self.items, self.categories, self.booklets = log_p.shape
        self.steps: list[Array] = []  # each is categories x totals x booklets
        self.log_gamma = np.zeros((1, self.booklets))  # totals x booklets
        for item in np.maximum(log_p, NEVER):
            before = len(self.log_gamma)
            terms = np.full((self.categories, before + self.categories - 1, self.booklets), -np.inf)
            for k in range(self.categories):
                terms[k, k : k + before] = self.log_gamma + item[k]
            largest = terms.max(0)
            shares = np.exp(terms - largest)
            total = shares.sum(0)
            self.steps.append(shares / total)
            self.log_gamma = largest + np.log(total)

    def _flows(self, persons: Array) -> list[Array]:
        """For each item, the persons expected by category and by their total on earlier items."""
        flows = []
        for step in reversed(self.steps):
            before = len(persons) - self.categories + 1
            flows.append(np.array([(s * persons)[k : k + before] for k, s in enumerate(step)]))
            persons = flows[-1].sum(0)
        return flows[::-1]

    def expected(self, persons: Array) -> Array:
        """The count of each item's categories, among so many `persons` with each total."""
        return np.array([flow.sum(1) for flow in self._flows(persons)])

    def moments(self, persons: Array) -> tuple[Array, Array]:
        """P(Y_i = k | total), and the covariance of those indicators summed over `persons`.

        Both leave out category 0 and have booklets first: totals x (i, k), and (i, k) x (i, k).
        """
        top = self.categories - 1
        size = self.items * top
        means, pairs = np.zeros((self.booklets, 1, 0)), np.zeros((self.booklets, size, size))
        for i, (step, flow) in enumerate(zip(self.steps, self._flows(persons), strict=True)):
            done, before = i * top, means.shape[1]
            pairs[:, done : done + top, :done] = flow[1:].transpose(2, 0, 1) @ means
            after = np.zeros((self.booklets, before + top, done + top))
            for k, share in enumerate(step):
                after[:, k : k + before, :done] += share.T[:, k : k + before, None] * means
            after[:, :, done:] = step[1:].T
            means = after
        weighted = means * persons.T[:, :, None]
        pairs = pairs + pairs.transpose(0, 2, 1)
        pairs[:, np.arange(size), np.arange(size)] = weighted.sum(1)
        return means, pairs - weighted.transpose(0, 2, 1) @ means
