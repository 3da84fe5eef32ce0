"""Write a study's Results to an output directory, and read them back (docs/outputs.md).

draws/<study>.npz holds the rows and their bootstrap draws, and scores/<study>.npz their score matrices. results.csv
and intervals.csv hold the rows of all the studies, and can be rebuilt from draws/.
"""

import functools
import io
import json
import re
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spklib.engine import cache, labels, measures
from spklib.engine.bootstrap import DRAW_COUNT, BootstrapSample
from spklib.engine.results import Results
from spklib.engine.trials import Scores
from spklib.errors import InputError
from spklib.outputs import migrations, tables
from spklib.outputs.directory import OutputDirectory

_ARCHIVE_ERRORS = (OSError, KeyError, ValueError, EOFError, zipfile.BadZipFile, zlib.error)
_SORT_LABELS = ["study", "variant"]
_ROUNDING_STEPS = {"isr_pct": 2**-8, "eer_pct": 2**-8, "min_dcf": 2**-12}  # of the published draws

Arrays = dict[str, Any]


def read_results_csv(file: Path | io.BytesIO) -> pd.DataFrame:
    """Return the rows of a results.csv or an intervals.csv of any format."""
    return migrations.migrate_results(tables.read_csv(file))


def build_row_keys(table: pd.DataFrame) -> list[str]:
    """Return each row's labels joined by commas, which name its matrix in scores/. An empty duration is left out."""

    @functools.cache
    def format_value(value: Any) -> str:
        if pd.isna(value):
            return "None"
        return f"{value:g}" if isinstance(value, float) else str(value)

    columns = (map(format_value, table[name].tolist()) for name in labels.NAMES)
    return [",".join(row).removesuffix(",None") for row in zip(*columns)]


def _compute_checksum(values: np.ndarray) -> int:
    return zlib.crc32(values.tobytes())


def _pack_results(results: Results) -> tuple[Arrays, Arrays]:
    """Return the arrays of the draws file and of the scores file. Scores that cannot be loaded are left out."""
    table = results.table
    draws = {name: np.full((len(table), DRAW_COUNT), np.nan, np.float32) for name in measures.RESAMPLED}
    matrices = {}
    row_notes: list[dict[str, Any]] = [{} for _ in range(len(table))]
    id_list_indices: dict[tuple, int] = {}
    for position, (index, key, fused_features) in enumerate(zip(table.index, build_row_keys(table), table.fused)):
        if index not in results.samples:
            continue
        sample = results.samples[index]
        row_notes[position]["sample"] = [sample.name, sample.speaker_count]
        for name, row_draws in results.draws[index].items():
            draws[name][position] = row_draws
        if fused_features:
            continue
        with suppress(InputError):
            scores = results.score_loaders[index]()
            matrices[key] = scores.values
            ids_index = id_list_indices.setdefault((scores.models, scores.tests, scores.speakers), len(id_list_indices))
            row_notes[position] |= {"ids": ids_index, "crc32": _compute_checksum(scores.values)}
    notes = json.dumps({"rows": row_notes, "ids": list(id_list_indices)}).encode()
    texts = {"rows": np.frombuffer(tables.format_csv(table), np.uint8), "notes": np.frombuffer(notes, np.uint8)}
    return texts | draws, matrices


def _load_scores(path: Path, key: str, note: dict[str, Any], id_lists: list) -> Scores:
    with suppress(*_ARCHIVE_ERRORS), np.load(path) as archive:
        values = archive[key]
        if _compute_checksum(values) == note["crc32"]:
            return Scores(values, *map(tuple, id_lists[note["ids"]]))
    raise InputError(
        f"{path} lacks this row's scores (fused, averaged and published rows keep none); run the study to get them"
    )


def read_study(path: Path) -> Results:
    """Return a study's Results from its file in draws/. The scores are read when they are asked for."""
    try:
        with np.load(path) as archive:
            table = read_results_csv(io.BytesIO(archive["rows"].tobytes()))
            notes = json.loads(archive["notes"].tobytes())
            all_draws = {name: archive[name] for name in measures.RESAMPLED if name in archive}
    except _ARCHIVE_ERRORS as error:
        raise InputError(f"{path} is damaged; delete it, and run its study again") from error
    has_draws = {name: ~np.isnan(values).all(axis=1) for name, values in all_draws.items()}
    scores_path = path.parents[1] / "scores" / path.name
    samples = {}
    draws = {}
    score_loaders: dict[int, Callable[[], Scores]] = {}
    for index, (key, note) in enumerate(zip(build_row_keys(table), notes["rows"])):
        if note:
            samples[index] = BootstrapSample(*note["sample"])
            draws[index] = {name: values[index] for name, values in all_draws.items() if has_draws[name][index]}
            score_loaders[index] = functools.partial(_load_scores, scores_path, key, note, notes["ids"])
    return Results(table, samples, draws, score_loaders)


def copy_draws_compactly(source: Path, target: Path) -> None:
    """Copy a file of draws/ with its draws rounded, so that it compresses well enough to publish."""
    with np.load(source) as archive, zipfile.ZipFile(target, "w") as copy:
        for name, values in archive.items():
            step = _ROUNDING_STEPS.get(name)
            content = io.BytesIO()
            np.save(content, np.round(values / step) * step if step else values)
            copy.writestr(zipfile.ZipInfo(f"{name}.npy"), content.getvalue(), zipfile.ZIP_LZMA)


def _find_rows_with_component(table: pd.DataFrame, component_name: str) -> pd.Series:
    """Return a mask of the rows that use this system, feature, enhancement or codec, even within a longer channel."""
    pattern = rf"(?:^|\+){re.escape(component_name)}(?:$|[+;])"
    is_in_channel = table.enrol_codec.str.contains(pattern) | table.test_codec.str.contains(pattern)
    return is_in_channel | table[["system", "feature", "enhancement"]].eq(component_name).any(axis=1)


def _add_earlier_rows(directory: OutputDirectory, name: str, results: Results, changeable_names: set[str]) -> Results:
    """Return the study's stored rows and `results`, without the old rows of a changeable function that ran again."""
    if not directory.is_intact(f"draws/{name}.npz"):
        return results
    earlier = read_study(directory.path / f"draws/{name}.npz")
    for component_name in changeable_names:
        if _find_rows_with_component(results.table, component_name).any():
            earlier = replace(earlier, table=earlier.table[~_find_rows_with_component(earlier.table, component_name)])
    combined = Results.concatenate([earlier, results])
    return replace(combined, table=combined.table.drop_duplicates(labels.NAMES, keep="last"))


def _update_csv(
    directory: OutputDirectory,
    file_name: str,
    build_table: Callable[[Results], pd.DataFrame],
    key_columns: list[str],
    results: Results,
    *,
    draws_name: str,
    must_rebuild: bool,
) -> None:
    """Merge the table of `results`, which are all the rows of `draws_name`, into the file.

    If the file was deleted or edited, the other studies' rows are first rebuilt from draws/.
    """
    table = build_table(results)
    if directory.is_intact(file_name) and not must_rebuild:
        old_table = read_results_csv(directory.path / file_name)
    else:
        names = [name for name in directory.read_manifest() if name.startswith("draws/") and directory.is_intact(name)]
        other_tables = [build_table(read_study(directory.path / name)) for name in names if name != draws_name]
        old_table = pd.concat(other_tables or [table[:0]])
    new_table = tables.merge_rows(old_table, table, key_columns, _SORT_LABELS)
    directory.write_bytes(file_name, tables.format_csv(new_table))


def write_study(
    directory: OutputDirectory, name: str, results: Results, *, is_partial: bool, changeable_names: set[str]
) -> None:
    """Write the study's draws and scores, and its rows of results.csv and intervals.csv, unless they are there.

    If `is_partial`, the study's other stored rows stay. `changeable_names` are the user's functions that may have
    changed since they last ran.
    """
    draws_name = f"draws/{name}.npz"
    scores_name = f"scores/{name}.npz"
    marker_path = directory.path / f".spk/{name}.stored"
    with directory.lock:
        if is_partial:
            results = _add_earlier_rows(directory, name, results, changeable_names)
        draws, scores = _pack_results(results)
        content_key = cache.build_key(draws)  # the notes in it hold the scores' checksums
        expected_marker = f"{content_key} {directory.read_manifest().get(draws_name)}"
        is_stored = marker_path.exists() and marker_path.read_text() == expected_marker
        if is_stored and all(map(directory.is_intact, [draws_name, scores_name, "results.csv", "intervals.csv"])):
            return
        marker_path.unlink(missing_ok=True)
        directory.write(scores_name, lambda path: np.savez(path, **scores))
        directory.write(draws_name, lambda path: np.savez(path, **draws))
        must_rebuild = is_partial and bool(changeable_names)
        update_csv = functools.partial(_update_csv, directory, draws_name=draws_name, must_rebuild=must_rebuild)
        update_csv("results.csv", lambda part: part.table, labels.NAMES, results)
        update_csv("intervals.csv", Results.build_interval_table, [*labels.CONDITION_NAMES, "measure"], results)
        marker_path.write_text(f"{content_key} {directory.read_manifest()[draws_name]}")


def write_claims(directory: OutputDirectory, table: pd.DataFrame) -> None:
    """Put the verdicts in `table` into tables/claims.csv, beside those of any other paper or corpus."""
    name = "tables/claims.csv"
    key_columns = ["paper", "corpus"]
    with directory.lock:
        old_table = tables.read_csv(directory.path / name) if directory.is_intact(name) else table[:0]
        directory.write_bytes(name, tables.format_csv(tables.merge_rows(old_table, table, key_columns, key_columns)))
