"""Time `spk run` in turn with an earlier release, and check that their results agree (docs/performance.md)."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from reporting import print_header, print_row

from spklib import outputs
from spklib.engine import labels

PROJECT_DIRECTORY = Path(__file__).resolve().parents[1]
RELEASE_COMMIT = "60b0a7c"
MAX_DIFFERENCE = 0.25  # In percentage points of ISR or EER, as a mean over the rows.


@dataclass
class Case:
    """One row of the table. --only selects it by `key`. Unless `is_cold`, it uses the cache of the case before it."""

    key: str
    title: str
    cache_description: str
    options: list[str]
    is_cold: bool = True


@dataclass
class Measurement:
    """The cost of one run, its completed `rows` of results.csv, and the seconds that each notebook took."""

    duration_s: float
    peak_memory_gb: float
    rows: pd.DataFrame
    notebook_durations_s: dict[str, float]


def wait_and_measure_memory(process):
    """Wait until `process` exits, and return the peak resident bytes of it and all its descendants."""
    peak_bytes = 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            processes = [process, *process.children(recursive=True)]
            peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in processes))
        with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
            process.communicate(timeout=0.5)
    return peak_bytes


@dataclass
class Version:
    """The code in `source_directory`, with its cache, compiled kernels and outputs in `temp_directory`."""

    source_directory: Path
    temp_directory: Path

    def clear_cache(self):
        shutil.rmtree(self.temp_directory / "cache", ignore_errors=True)

    def measure_run(self, options):
        self.temp_directory.mkdir(exist_ok=True)
        output_directory = tempfile.mkdtemp(dir=self.temp_directory)
        environment = os.environ | {
            "PYTHONPATH": str(self.source_directory),
            "SPKLIB_CACHE": str(self.temp_directory / "cache"),
            "NUMBA_CACHE_DIR": str(self.temp_directory / "compiled"),
            "TQDM_DISABLE": "1",
        }
        command = [sys.executable, "-m", "spklib", "run", "--out", output_directory, "-p", "neural", "false", *options]
        start_time = time.perf_counter()
        process = psutil.Popen(command, cwd=self.source_directory, env=environment, stdout=subprocess.DEVNULL)
        peak_bytes = wait_and_measure_memory(process)
        duration_s = time.perf_counter() - start_time
        if process.returncode:
            raise SystemExit(f"spk run {' '.join(options)} failed in {self.source_directory}")
        stored = outputs.Stored.open(output_directory)
        durations_s = {name[:2]: seconds for name, seconds in stored.record["seconds"].items() if name[0].isdigit()}
        return Measurement(duration_s, peak_bytes / 1e9, stored.results.table.query("status == 'ok'"), durations_s)


def extract_release(directory):
    """Return the release, extracted below `directory`. It runs on this Python and these libraries."""
    archive_path = directory / "release.tar"
    command = ["git", "archive", "--output", archive_path, RELEASE_COMMIT]
    subprocess.run(command, cwd=PROJECT_DIRECTORY, check=True, timeout=300)
    shutil.unpack_archive(archive_path, directory / "release-source")
    return Version(directory / "release-source", directory / "release")


def compute_difference(old_rows, new_rows):
    """Return the mean absolute difference in ISR or EER, whichever is larger, of the rows with equal labels."""
    pairs = old_rows.merge(new_rows, on=labels.NAMES, suffixes=("_old", "_new"), validate="one_to_one")
    return np.max([(pairs[f"{name}_old"] - pairs[f"{name}_new"]).abs().mean() for name in ("isr_pct", "eer_pct")])


def compare_case(case, release, current):
    """Print the row of `case`, and return the seconds of each notebook in a second, warm run of `current`."""
    if case.is_cold:
        release.clear_cache()
        current.clear_cache()
    old = release.measure_run(case.options)
    new = current.measure_run(case.options)
    warm = current.measure_run(case.options)
    difference = compute_difference(old.rows, new.rows)
    if not difference <= MAX_DIFFERENCE:  # It is NaN if no labels are equal.
        raise SystemExit(f"{case.title}: the results differ from the release's by {difference} points")
    print_row(
        case.title,
        case.cache_description,
        f"{old.duration_s:.0f}",
        f"{new.duration_s:.0f}",
        f"{old.duration_s / new.duration_s:.2f}",
        f"{len(old.rows):,} / {len(new.rows):,}",
        f"{difference:.2f}",
        f"{old.peak_memory_gb:.1f} / {new.peak_memory_gb:.1f}",
        f"{warm.duration_s:.0f}",
    )
    return warm.notebook_durations_s


def format_corpus_parameter(name, path):
    return ["-p", name, str(path.resolve())] if path else []


def list_cases(arguments):
    cases = [Case("demo", "Everything on `demo`", "cold, and no kernel compiled", [])]
    if arguments.corpus:
        common = ["--corpus", str(arguments.corpus.resolve()), "-p", "evs", "false"]
        sessions = [*common, *format_corpus_parameter("sessions_corpus", arguments.sessions_corpus)]
        wideband = [*common, *format_corpus_parameter("wideband_corpus", arguments.wideband_corpus)]
        cases += [
            Case("thesis", "The thesis, notebooks 01 to 08", "cold", [*common, "--only", "01,02,03,04,05,06,07,08"]),
            Case("thesis", "Notebook 99", "after the thesis", [*sessions, "--only", "99"], is_cold=False),
            Case("thesis", "Notebook 10", "after the thesis", [*sessions, "--only", "10"], is_cold=False),
            Case("09", "Notebook 09", "cold", [*common, "--only", "09"]),
            Case("11", "Notebook 11", "cold", [*wideband, "-p", "stress_trials", "10", "--only", "11"]),
        ]
    return [case for case in cases if case.key in arguments.only.split(",")]


def print_tables(cases):
    time_headings = [f"{RELEASE_COMMIT} (s)", "Now (s)", "Times faster"]
    other_headings = ["Rows", "Difference", "Memory (GB)", "Again, warm (s)"]
    print_header("Run", "Cache", *time_headings, *other_headings, text_columns=(0, 1))
    durations_by_corpus = {}
    with tempfile.TemporaryDirectory() as directory:
        release = extract_release(Path(directory))
        current = Version(PROJECT_DIRECTORY, Path(directory, "current"))
        for case in cases:
            corpus_title = "`demo`" if case.key == "demo" else "Real speech"
            durations_by_corpus.setdefault(corpus_title, {}).update(compare_case(case, release, current))
    numbers = sorted(set().union(*durations_by_corpus.values()))
    print()
    print_header("Notebook", *numbers)
    for corpus_title, durations_s in durations_by_corpus.items():
        print_row(corpus_title, *(durations_s.get(number, "") for number in numbers))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--corpus", "--sessions-corpus", "--wideband-corpus"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--only", default="demo,thesis,09,11", help="some of these; thesis includes 99 and 10")
    print_tables(list_cases(parser.parse_args()))


if __name__ == "__main__":
    main()
