"""`spk run`: the studies, then the notebooks, then the report. The output changes only if all of it succeeds."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import nbformat
from filelock import FileLock, Timeout
from papermill.translators import PythonTranslator

from spklib import codecs
from spklib._utils import parallel
from spklib.errors import InputError, UnavailableError
from spklib.outputs import OutputDirectory
from spklib.report import notebooks, render
from spklib.run import cluster, directories
from spklib.run.run import Run
from spklib.studies import STUDIES
from spklib.studies.settings import Settings, parse_settings
from spklib.systems import Neural


@contextmanager
def _lock_directory(directory: OutputDirectory) -> Iterator[None]:
    try:
        lock = FileLock(directory.path / ".spk/running").acquire(timeout=0)
    except Timeout as error:
        raise InputError(f"another run is writing to {directory.path}; wait for it, or choose another --out") from error
    with lock:
        yield


def list_missing_components(settings: Settings) -> list[str]:
    """Return a message for each of the run's codecs, and each extra that it asks for, that is not installed."""
    requirements: list[Callable[[], object]] = [codec.get_version for codec in settings.codecs]
    if settings.evs:
        requirements.append(codecs.get_codec("evs_8k").get_version)
    if settings.is_encoder_requested:
        requirements.append(Neural().require_available)
    messages = []
    for require in requirements:
        try:
            require()
        except UnavailableError as error:
            messages.append(str(error))
    return list(dict.fromkeys(messages))


def _print_summary(run: Run) -> None:
    split = run.setup.split
    corpus = run.setup.corpus
    print(f"{corpus.name}: {len(split.enrolled)} enrolled and {len(split.background)} background speakers")
    if split.exclusions or corpus.skipped:
        print(f"{len(split.exclusions)} speakers and {len(corpus.skipped)} files are left out; `spk check` says why")
    for message in list_missing_components(run.settings):
        print(f"{message} Until then its cells read 'not run'.")


def _execute_notebook(
    path: Path, parameters: dict[str, Any], staging: OutputDirectory, target: OutputDirectory
) -> None:
    start_time = time.perf_counter()
    notebook = notebooks.execute_notebook(path, parameters | {"out": str(staging.path)})
    staging_literal = PythonTranslator.translate_str(str(staging.path))
    target_literal = PythonTranslator.translate_str(str(target.path))
    for cell in notebook.cells:  # so that the copy finds the output where it ends up, if it is run again
        cell.source = cell.source.replace(staging_literal, target_literal)
    staging.write(f"notebooks/{path.name}", partial(nbformat.write, notebook))
    staging.update_record(seconds={path.stem: round(time.perf_counter() - start_time, 1)})


def _run_studies_and_notebooks(
    run: Run, study_names: list[str], studies_by_notebook: dict[Path, set[str]], execute: Callable[[Path], None]
) -> None:
    """Run the studies in turn, and each notebook once its studies are done.

    One thread executes notebooks while later studies run, which fills the time that those leave idle. Then all
    threads execute the remaining ones.
    """
    step_count = len(study_names) + 2
    futures: dict[Path, Future] = {}
    with ThreadPoolExecutor(1) as executor:
        try:
            for step, name in enumerate(study_names, start=1):
                print(f"[{step}/{step_count}] study: {name}", flush=True)
                run.study(name)
                for path, required_names in reversed(studies_by_notebook.items()):
                    is_ready = path not in futures and required_names <= set(study_names[:step])
                    if is_ready and parallel.get_worker_count() > 1:
                        futures[path] = executor.submit(execute, path)
                for future in filter(Future.done, futures.values()):
                    future.result()  # a failed notebook stops the run
        finally:
            started_paths = [path for path, future in futures.items() if not future.cancel()]
        print(f"[{step_count - 1}/{step_count}] notebooks", flush=True)
        tasks = [futures[path].result for path in started_paths]
        tasks += [partial(execute, path) for path in reversed(studies_by_notebook) if path not in started_paths]
        parallel.parallel_map(lambda task: task(), tasks)


def _write_reports(staging: OutputDirectory, target: OutputDirectory) -> None:
    executed_paths = sorted(staging.path.glob("notebooks/*.ipynb"))
    if not executed_paths:
        raise InputError(f"{target.path} has no results for the overview to show; run the other notebooks first")
    contents = parallel.parallel_map(lambda render: render(executed_paths), render.RENDERERS.values())
    for name, content in zip(render.RENDERERS, contents):
        staging.write_bytes(name, content)


def run_notebooks(
    parameters: dict[str, Any],
    *,
    only: str | None = None,
    notebook_directory: Path | None = None,
    scheduler: str | None = None,
    is_published: bool = False,
    overwrite: bool = False,
) -> Run:
    """Execute the notebooks that `only` lists, by default all, and the studies that they declare.

    A run that `is_published` is about to replace report/, so its notebooks do not quote the old one. A run of other
    parameters or audio in the output directory is replaced only with `overwrite`.
    """
    paths = notebooks.find_notebooks(only, notebook_directory)
    studies_by_notebook = {
        path: set(notebooks.read_study_names(path)) for path in paths if path.name not in notebooks.SUMMARIES
    }
    study_names = [name for name in STUDIES if any(name in names for names in studies_by_notebook.values())]
    run = Run(parse_settings(parameters))
    run.validate(study_names)
    protects_other_run = bool(only) or not overwrite
    target = run.output_directory
    if protects_other_run and not run.settings.out:
        target = directories.find_free_directory(target, run.record, is_replacing=not only)
    if paths[0].resolve().parent == (target.path / "notebooks").resolve():
        raise InputError(f"the executed notebooks would replace those in {paths[0].parent}; choose another --out")

    with _lock_directory(target), parallel.limit_workers(run.settings.jobs):
        if protects_other_run:
            directories.raise_if_taken(target, run.record, is_replacing=not only)
        _print_summary(run)
        staging = target.begin_update(keep_files=bool(only))
        staging.update_record(**run.record, published=is_published)
        run.output_directory = staging
        execute = partial(_execute_notebook, parameters=parameters, staging=staging, target=target)
        with cluster.connect_scheduler(scheduler):
            _run_studies_and_notebooks(run, study_names, studies_by_notebook, execute)
        if (staging.path / "results.csv").exists():  # the summaries come last, because they read the others' results
            candidates = {paths[0].with_name(notebooks.OVERVIEW), *paths}
            parallel.parallel_map(
                execute, [path for path in candidates if path.name in notebooks.SUMMARIES and path.exists()]
            )
        print(f"[{len(study_names) + 2}/{len(study_names) + 2}] report", flush=True)
        _write_reports(staging, target)
        target.commit_update()
    run.output_directory = target
    print(f"Done: {target.path / 'report.html'}")
    return run
