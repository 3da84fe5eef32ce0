"""The commands `spk run`, `spk check`, `spk publish` and `spk init`."""

import gc
import sys
from argparse import Namespace
from collections import Counter
from typing import Any

from spklib import report
from spklib._utils import files
from spklib.corpus import Corpus, splits
from spklib.errors import InputError, raise_if_errors
from spklib.studies import Setup, settings, validation


def _collect_parameters(arguments: Namespace) -> dict[str, Any]:
    """Return the run's parameters from --corpus, --out, --jobs and -p. Raises InputError if one is invalid."""
    options = {name: getattr(arguments, name, None) for name in ("corpus", "out", "jobs")}
    parameters = {name: value for name, value in options.items() if value is not None}
    for name, value in arguments.p:
        if name in parameters:
            raise InputError(
                f"{name} is given twice, as {parameters[name]!r} and {value!r}; "
                "give it once, with commas between several values"
            )
        parameters[name] = value
    settings.parse_settings(parameters)
    return parameters


def run_report(arguments: Namespace) -> int:
    """Run the studies and notebooks. Return 1 if a codec or a model that they need is missing, and else 0."""
    batch = report.batch  # This imports the libraries, which must precede the freeze.
    gc.freeze()  # Their objects are never garbage, so each collection would traverse them for nothing.
    finished_run = batch.run_notebooks(
        _collect_parameters(arguments),
        only=arguments.only,
        notebook_directory=arguments.notebooks,
        scheduler=arguments.scheduler,
        overwrite=arguments.overwrite,
    )
    error_messages = batch.list_missing_components(finished_run.settings)
    for error_message in error_messages:
        print(f"spk: some conditions were not run: {error_message}", file=sys.stderr)
    return 1 if error_messages else 0


def publish_report(arguments: Namespace) -> None:
    """Run everything on real speech, and replace the checkout's `report` directory with the result."""
    report.publish.publish_run(_collect_parameters(arguments), files.PACKAGE.parent)


def _print_corpus_summary(corpus: Corpus) -> None:
    print(f"{corpus.name} ({corpus.layout}): {len(corpus.recordings)} recordings of {len(corpus.speakers)} speakers")
    sex_counts = Counter(speaker.sex for speaker in corpus.speakers)
    print(f"  {sex_counts['f']} female, {sex_counts['m']} male, {sex_counts['']} of unknown sex")
    segments = [recording for recording in corpus.recordings if recording.span]
    if segments:
        print(f"  {len(segments)} of them are segments of {len({segment.path for segment in segments})} longer files")
    session_counts = [len({recording.session for recording in speaker.recordings}) for speaker in corpus.speakers]
    multi_session_count = sum(count > 1 for count in session_counts)
    if multi_session_count:
        hint = "`-p sessions apart` enrols on one and tests on others"
        print(f"  {multi_session_count} speakers have several sessions; {hint}")
    for path, reason in corpus.skipped.items():
        print(f"  not used: {path}: {reason}")


def _print_speaker_splits(setup: Setup) -> None:
    summaries, _ = setup.screening_result
    duration_s = sum(summary.duration_s for summary in summaries.values())
    print(f"  ten utterances of each speaker are used: {duration_s / 60:.0f} minutes")
    splits = {"The thesis and later studies": setup.split, "The mismatch study": setup.mismatch_split}
    for title, split in splits.items():
        print(f"{title}:")
        for role, speakers in {"enrolled": split.enrolled, "background": split.background}.items():
            print(f"  {role} ({len(speakers)}): {', '.join(speaker.name for speaker in speakers)}")
        for name, reason in split.exclusions.items():
            print(f"  left out: {name}: {reason}")


def check_corpus(arguments: Namespace) -> None:
    """Print the corpus's size and each speaker's role. Raises InputError with all its errors, if it has any."""
    setup = Setup(settings.parse_settings(_collect_parameters(arguments)))
    _print_corpus_summary(setup.corpus)
    error_messages = validation.find_input_errors(setup)
    if not splits.describe_too_few_speakers(
        *splits.select_usable_speakers(setup.corpus, setup.settings.are_sessions_apart)
    ):
        _print_speaker_splits(setup)
    raise_if_errors(error_messages, f"{setup.corpus.name} cannot be used as it is")
    print("Nothing is wrong.")


def copy_notebooks(arguments: Namespace) -> None:
    """Copy the notebooks into `arguments.directory`. Raises InputError, and copies none, if one exists there."""
    directory = arguments.directory
    source_paths = sorted(files.get_bundled_directory("notebooks").glob("*.ipynb"))
    copy_paths = [directory / path.name for path in source_paths]
    existing_paths = [str(path) for path in copy_paths if path.exists()]
    raise_if_errors(existing_paths, "These files exist already; choose another directory")
    files.require_writable(directory, is_directory=True)
    for source_path, copy_path in zip(source_paths, copy_paths):
        report.notebooks.copy_notebook(source_path, copy_path, with_solutions=not arguments.student)
    hint = f"Open them in `jupyter lab`, or run them with `spk run --notebooks {directory}`."
    print(f"Copied {len(copy_paths)} notebooks. {hint}")
