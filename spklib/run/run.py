"""A run: its parameters, its speakers, and the directory that takes its results, figures and tables."""

import functools
import time
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from spklib import display, outputs
from spklib._utils import parallel, patches
from spklib.analysis import names
from spklib.channels import Channel
from spklib.codecs import Codec
from spklib.engine import cache, runner, scoring
from spklib.engine.results import Results
from spklib.engine.rows import Row
from spklib.engine.speech import Speech
from spklib.engine.system import System
from spklib.engine.trials import Scores
from spklib.enhance import Enhancement
from spklib.errors import InputError, UnavailableError, raise_if_errors, validate_choice
from spklib.features import Feature
from spklib.outputs import results_io
from spklib.run import cluster, description, directories, parameters
from spklib.run.example import Example, build_example
from spklib.studies import STUDIES, Setup, builtin_systems, custom, protocols, validation
from spklib.studies.settings import Settings, parse_settings

if TYPE_CHECKING:  # a study loads no plotting library
    from spklib.display.writer import ReportWriter

_PRESENTATION_MODULES = ("spklib.cli", "spklib.display", "spklib.report", "spklib.teaching", "spklib.analysis.names")

type Axis[T] = T | str | Iterable[T | str] | None


def _raise_if_patched() -> None:
    """Raise InputError if the results would be stored as the library's, though some of its code was replaced."""
    patched_names = patches.find_patched_names(excluded_modules=_PRESENTATION_MODULES)
    if patched_names:
        raise InputError(
            f"{patched_names[0]} was replaced in memory, so the results would not be spklib's. Restore it or restart "
            "Python, and pass your function as a feature, enhancement or system of its own name (docs/extending.md)"
        )


def _is_unversioned(component: Any) -> bool:
    try:
        # A GMM-UBM's key leaves out its feature, which the cache knows by its output.
        return not cache.is_versioned((component, getattr(component, "feature", None)))
    except UnavailableError:  # it does not run at all
        return False


class Run:
    """One set of parameters on one corpus. `spklib.start` creates it.

    Attributes
    ----------
    settings : Settings
        The parameters, with their defaults resolved.
    setup : Setup
        The corpora and the speakers in each role.
    output_directory : OutputDirectory
        Where the results, figures and tables go: `out`, or else runs/<corpus>.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.setup = Setup(settings)
        path = Path(settings.out) if settings.out else directories.get_default_path(self.setup.corpus.name)
        self.output_directory = outputs.OutputDirectory(path)
        # Every study validates the run, but the corpora are screened only once.
        self._find_input_errors = functools.cache(functools.partial(validation.find_input_errors, self.setup))
        names.register_labels(*settings.custom_components)

    @property
    def background(self) -> tuple[Speech, ...]:
        """The background speakers' ten clean utterances, on which a system is fitted."""
        return self.setup.background

    @functools.cached_property
    def record(self) -> dict[str, Any]:
        """What run.json says of the inputs."""
        return description.describe_run(self.setup)

    @functools.cached_property
    def example(self) -> Example:
        """The utterance, codec and feature that the notebooks work through."""
        return build_example(self.setup)

    def validate(self, study_names: Collection[str] = ()) -> None:
        """Raise InputError for patched code, or an unusable directory or corpus, before the work of these studies."""
        _raise_if_patched()
        setup = self.setup
        corpora = filter(None, (setup.corpus, setup.sessions_corpus, setup.readers_corpus, setup.wideband.corpus))
        self.output_directory.validate(*(directory for corpus in corpora for directory in corpus.directories))
        with parallel.limit_workers(self.settings.jobs):
            error_messages = self._find_input_errors(includes_sweep="sweep" in study_names)
        raise_if_errors(error_messages, f"{setup.corpus.name} cannot be used as it is")

    def _claim_directory(self) -> outputs.OutputDirectory:
        """Return the output directory, which another run may have taken since this one started, or a user deleted."""
        with self.output_directory.lock:
            directories.raise_if_taken(self.output_directory, self.record)
            if not self.output_directory.read_record():
                self.output_directory.update_record(**self.record)
        return self.output_directory

    def _evaluate_rows(
        self, name: str, rows: Sequence[Row], filters: dict[str, Any], changeable_names: set[str]
    ) -> Results:
        """Run the rows that match `filters`, and write them to the output directory as the study `name`."""
        if callable(self.settings.neural):
            changeable_names = changeable_names | {"neural"}
        self._claim_directory()
        start_time = time.perf_counter()
        results = runner.evaluate_rows(rows, self.settings.seed, **filters)
        is_partial = name not in STUDIES or len(results.table) < len(rows)
        directory = self._claim_directory()
        results_io.write_study(directory, name, results, is_partial=is_partial, changeable_names=changeable_names)
        if name not in directory.read_record().get("seconds", {}):
            directory.update_record(seconds={name: round(time.perf_counter() - start_time, 1)})
        return results

    def study(self, name: str, **labels: Any) -> Results:
        """Run a built-in study, and write its results to the output directory.

        Parameters
        ----------
        name : {"thesis", "sweep", "mismatch", "robust", "stress", "neural", "replication", "puzzle", "appendix"}
            The study.
        **labels
            Filters as in `Results.where`. Only the rows that match them are run.

        Returns
        -------
        Results

        Raises
        ------
        InputError
            If no row matches, or a recording or the output directory cannot be used.
        """
        validate_choice("study", name, STUDIES)
        self.validate([name])
        changeable_names = {component.name for component in filter(_is_unversioned, self.settings.custom_components)}
        with parallel.limit_workers(self.settings.jobs):
            return self._evaluate_rows(name, STUDIES[name](self.setup), labels, changeable_names)

    def evaluate_grid(
        self,
        name: str,
        *,
        systems: Axis[System] = None,
        features: Axis[Feature] = None,
        enhancements: Axis[Enhancement] = None,
        enrolment_channels: Axis[Channel | Codec] = None,
        test_channels: Axis[Channel | Codec] = None,
        test_durations_s: float | Iterable[float | None] | None = None,
        scheduler: str | None = None,
    ) -> Results:
        """Run every combination of the axes on the run's speakers and trials, and write the results.

        Parameters
        ----------
        name : str
            The `study` label of the rows, and the name of their files: lower-case letters, digits, _ and -.
        systems : list of System or str, optional
            A text is a built-in name or the path of an ONNX file. By default "gmm-ubm" and the run's `systems`.
        features : list of Feature or str, optional
            Those of each GMM-UBM. By default the run's.
        enhancements : list of Enhancement or str, optional
            They apply to tests that are not clean. By default the run's.
        enrolment_channels : list of Channel or str, optional
            By default clean.
        test_channels : list of Channel or str, optional
            By default clean, and each of the run's `codecs`.
        test_durations_s : list of float or None, optional
            Each test is cut to its middle part of this length, after the channel. None is the whole utterance.
        scheduler : str, optional
            The address of a Dask scheduler to compute on.

        Returns
        -------
        Results
            As from `study`. All the rows share one bootstrap, so their differences have paired intervals. A row whose
            codec, model or 16 kHz speech is missing has the status "not run". The stored files also keep the rows of
            earlier calls with this `name`, except those of any function of yours that ran again.

        Raises
        ------
        InputError
            If a value is unknown, or two rows would have the same labels.

        Examples
        --------
        >>> run = start(corpus="demo:12", mixtures=4, trials=10, out=getfixture("tmp_path"))
        >>> axes = {"features": "mfcc", "enhancements": "none", "test_channels": "g711u"}
        >>> run.evaluate_grid("duration", test_durations_s=[0.5, 1], **axes).table.test_duration_s.tolist()
        [0.5, 1.0]
        """
        axes = {
            "systems": systems,
            "features": features,
            "enhancements": enhancements,
            "enrolment_channels": enrolment_channels,
            "test_channels": test_channels,
            "test_durations_s": test_durations_s,
        }
        self.validate()
        rows, custom_components = custom.build_custom_rows(self.setup, name, axes)
        names.register_labels(*custom_components)
        with parallel.limit_workers(self.settings.jobs), cluster.connect_scheduler(scheduler):
            return self._evaluate_rows(name, rows, {}, {component.name for component in custom_components})

    def score_trial(
        self,
        system: System | str,
        test_channel: Channel | Codec | str = "clean",
        enhancement: Enhancement | str = "none",
        *,
        trial: int = 10,
    ) -> Scores:
        """Return the scores of one system in one of the thesis's trials, with clean enrolment. Nothing is written.

        Parameters
        ----------
        system : System or str
            Not yet fitted. A GMM-UBM without a feature of its own takes the run's last, which is MFCC by default.
        test_channel : Channel or str
            The channel of the tests.
        enhancement : Enhancement or str
            What the tests get, unless they are clean.
        trial : int
            From 1 to 10, as in the thesis's table 3.3.

        Returns
        -------
        Scores

        Raises
        ------
        InputError
            If a value is unknown. It is an UnavailableError if a study would mark this row "not run".
        """
        validate_choice("trial", trial, protocols.TEST_UTTERANCES)
        axes: dict[str, Any] = {
            "systems": [system],
            "features": self.settings.features[-1:],
            "enhancements": [enhancement],
        }
        [row], _ = custom.build_custom_rows(self.setup, "trial", axes | {"test_channels": [test_channel]}, [trial])
        with parallel.limit_workers(self.settings.jobs):
            runner.require_available(row)
            return scoring.compute_scores([row])[row]

    def build_system(self, system_name: str, /, **options: Any) -> Any:
        """Return a built-in system with the run's parameters, not yet fitted.

        Parameters
        ----------
        system_name : {"gmm-ubm", "robust", "neural", "sherpa-onnx"}
            The system.
        **options
            Fields of `GmmUbm` or `Robust` to change, such as `feature`, `mixtures`, `adaptation` or `name`.

        Returns
        -------
        System

        Raises
        ------
        InputError
            If the system or an option is unknown.
        """
        return builtin_systems.build_system(self.settings, system_name, **options)

    @property
    def writer(self) -> ReportWriter:
        """Shows figures and tables, and saves them in the output directory."""
        return display.writer.ReportWriter(self._claim_directory)

    @functools.cached_property
    def beside_published(self) -> ReportWriter:
        """The same, with each after the published run's on real speech, unless this run is that one."""
        published = outputs.Stored.open_published_beside(self.output_directory.read_record())
        return display.writer.ReportWriter(self._claim_directory, published, self.speech)

    def figure(self, name: str, caption: str) -> None:
        """Show the current figure above `caption`, and save it as figures/<name>.png, .pdf and .svg."""
        self.writer.figure(name, caption)

    def table(
        self, name: str, table: pd.DataFrame, caption: str, digits: int = 1, shown: pd.DataFrame | None = None
    ) -> None:
        """Save the numbers of `table` as tables/<name>.csv; and show it, or `shown`, and save that as .md and .tex."""
        self.writer.table(name, table, caption, digits, shown)

    def save_claims(self, table: pd.DataFrame) -> None:
        """Add the verdicts in `table` to tables/claims.csv."""
        results_io.write_claims(self._claim_directory(), table)

    @property
    def speech(self) -> str:
        """What the results were measured on, in Markdown for a caption."""
        return display.show.describe_corpus(self.setup.corpus)

    @property
    def example_source(self) -> str:
        """Where `example` comes from, in Markdown for a caption."""
        recording = self.setup.recording
        return f"the recording {display.show.escape_markdown(recording.name)}" if recording else self.speech

    def _repr_markdown_(self) -> str:
        return display.show.describe_split(self.setup.corpus, self.setup.split)

    def __repr__(self) -> str:
        return f"<Run on {self.setup.corpus.name}>"


def start(namespace: dict[str, Any] | None = None, **overrides: Any) -> Run:
    """Validate the parameters and the corpus, and return their Run.

    Parameters
    ----------
    namespace : dict, optional
        A notebook's `globals()`, to take the parameters of its parameters cell.
    **overrides
        Any parameters of docs/parameters.md.

    Raises
    ------
    InputError
        If a parameter or a recording cannot be used, or `out` holds another run.
    """
    notebook_parameters = parameters.read_parameters(namespace) if namespace else {}
    run = Run(parse_settings(notebook_parameters | overrides))
    run.validate()
    if not run.settings.out:
        run.output_directory = directories.find_free_directory(run.output_directory, run.record)
    run._claim_directory()
    return run
