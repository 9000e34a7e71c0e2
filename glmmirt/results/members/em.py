"""What only a fit by EM has."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from glmmirt.errors import GlmmirtError
from glmmirt.estimators.em import Trace
from glmmirt.results.members.base import Fitted


class Traced(Fitted):
    """The course of the iterations."""

    def trace(self) -> pd.DataFrame:
        """A row for each iteration of EM, from the starting values at 0.

        The columns are `loglik`; under priors `log_posterior`, which is then what never falls;
        `cycles`, the E-steps and M-steps so far; and the parameters, as `tidy()` has them.
        """
        solution = self._solution
        trace, names = solution.estimate.detail, solution.compiled.parameters.names
        if not isinstance(trace, Trace):
            raise GlmmirtError("Only a fit by method='em' has a trace of its iterations.")
        course = {"loglik": trace.loglik}
        if trace.log_prior is not None:
            course["log_posterior"] = trace.loglik + trace.log_prior
        steps = (replace(solution, estimate=replace(solution.estimate, x=x)) for x in trace.x)
        values = pd.DataFrame(np.array([step.reported.values for step in steps]), columns=names)
        values = values.iloc[:, solution.shown]
        frame = pd.concat([pd.DataFrame(course | {"cycles": trace.cycles}), values], axis=1)
        return frame.rename_axis("iteration")
