"""The `plot` namespace."""

from __future__ import annotations

from glmmirt.measurement.members.base import Measured
from glmmirt.measurement.person_plots import Plots


class Plotting(Measured):
    """Figures of items, of the test and of persons. They need the extra `plot`."""

    @property
    def plot(self) -> Plots:
        """The plots, each as `plot.<kind>()`, which returns Matplotlib axes and takes `ax=`.

        Examples
        --------
        >>> import pandas as pd, glmmirt as gi
        >>> from matplotlib.figure import Figure
        >>> bank = gi.ItemBank(pd.DataFrame({"b": [-1, 1]}, ["q1", "q2"]))
        >>> bank.plot.items(guides=True, ax=Figure().subplots()).get_ylabel()
        'Probability'
        """
        return Plots(self)
