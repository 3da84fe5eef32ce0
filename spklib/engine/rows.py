"""A row of results.csv before it is run."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from spklib.engine import measures
from spklib.engine.speech import Analysis
from spklib.engine.system import System
from spklib.engine.trials import Trials


@dataclass(frozen=True, eq=False)
class Row:
    """One experiment, or a combination of several. A study is a list of rows.

    Attributes
    ----------
    labels : dict
        Its values in the label columns of results.csv.
    system, trials
        The system, not yet fitted, and its speech. In a combination they are those of the first part.
    measure_names : tuple of str
        The measures that apply to it.
    parts : tuple of Row
        The rows that it combines: their scores by `fuse`, or without that their measures by the mean.
    requirements : tuple of callable
        Each raises UnavailableError if the run's parameters or corpora rule the row out.
    population : tuple of str
        The ids of the speakers that its bootstrap draws from, if they are more than its own.
    """

    labels: dict[str, Any]
    system: System
    trials: Trials
    measure_names: tuple[str, ...] = measures.COLUMNS
    parts: tuple[Row, ...] = ()
    fuse: measures.FusionFunction | None = None
    requirements: tuple[Callable[[], object], ...] = ()
    population: tuple[str, ...] = ()

    @cached_property
    def resampled_trials(self) -> Trials:
        """The trials at the system's sample rate."""
        return self.trials.resample(self.system.rate)

    @cached_property
    def analyses(self) -> list[Analysis]:
        """All the analyses that the system will load."""
        return self.system.list_analyses(self.resampled_trials)

    def __key__(self) -> tuple:
        return self.system, self.trials, self.analyses

    @property
    def is_mean(self) -> bool:
        """Whether it is the mean of its parts. Such a row keeps no scores."""
        return bool(self.parts) and self.fuse is None

    def list_experiments(self) -> list[Row]:
        """Return the rows without parts that it consists of."""
        return [row for part in self.parts for row in part.list_experiments()] or [self]

    def relabel(self, **labels: Any) -> Row:
        """Return the same row with these labels changed."""
        return replace(self, labels=self.labels | labels)
