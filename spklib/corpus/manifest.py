"""Read manifests, the tables that list a corpus's recordings or segments, and tables of its speakers."""

import math
import os
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from pathlib import Path

from spklib._utils import decoding, tabular
from spklib.corpus.model import Recording, normalise_speaker_name, parse_sex
from spklib.errors import InputError, raise_if_errors, truncate_errors

SEGMENT_COLUMNS = ("start", "end")
_TIME_STEMS = tabular.index_headings(
    {"start": "start begin offset onset", "end": "end stop", "duration": "duration dur"}
)
_UNIT_SUFFIXES = {"": ""} | tabular.index_headings(
    {
        "seconds": "s sec secs second seconds",
        "milliseconds": "ms msec millis milliseconds",
        "samples": "sample samples",
        "frames": "frame frames",
    }
)
# The column name and unit of each heading such as "start", "segment_end" or "Start time (ms)".
_TIME_HEADINGS = {
    prefix + stem + infix + suffix: (_TIME_STEMS[stem], _UNIT_SUFFIXES[suffix])
    for prefix, stem, infix, suffix in product(("", "t", "seg", "segment"), _TIME_STEMS, ("", "time"), _UNIT_SUFFIXES)
}
HEADINGS = {heading: name for heading, (name, _) in _TIME_HEADINGS.items()} | tabular.index_headings(
    {
        "path": "path file filename filepath audio audiofilepath wav recording",
        "speaker": "speaker speakerid spk spkid voxceleb1id voxceleb2id",
        "sex": "sex gender",
        "session": "session sessionid chapter",
        "side": "side",
        "channel": "channel",
    }
)
_SPEECHBRAIN_HEADINGS = {"id", "duration", "wav", "start", "stop"}
_SIDES = {"": None, "a": "left", "b": "right", "left": "left", "right": "right", "mix": "mix"}
_END_TOLERANCE_S = 0.5
_UNIT_HINT = "name the unit in the headings, as in start_s, start_ms or start_sample"


def _read_columns(path: Path, required_names: set[str], *, is_strict: bool = True) -> tabular.Table | None:
    return tabular.read_spreadsheet(
        path, headings=HEADINGS, is_header=lambda line: required_names <= set(line.names), is_strict=is_strict
    )


def _parse_time(cell: str) -> float:
    """Parse "90.5", "90,5" or "1:30.5", and return NaN for anything else."""
    if not re.fullmatch(r"(\d+:){0,2}(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", cell):
        return math.nan
    parts = cell.replace(",", ".").split(":")
    return sum(float(part) * 60**power for power, part in enumerate(reversed(parts)))


def _get_time_columns(table: tabular.Table) -> dict[str, int]:
    """Return the index of each column that delimits the segments. A duration counts only where there is no end."""
    names = [name for name in SEGMENT_COLUMNS if name in table.names]
    if names == ["start"]:
        names.append("duration")
    indices = {name: table.find_column(name) for name in names}
    return {name: index for name, index in indices.items() if index is not None}


def _parse_bounds(table: tabular.Table, row_index: int, time_columns: dict[str, int]) -> tuple[float, float] | None:
    """Return a row's start and end in the table's unit, or None if the row stands for the whole file."""
    times = {}
    for name, column_index in time_columns.items():
        cell = table.columns[column_index][row_index]
        if not cell:
            continue
        times[name] = _parse_time(cell)
        if math.isnan(times[name]):
            heading = table.headings[column_index]
            raise InputError(f"{heading}={cell!r} is not an offset into the file; correct it, or rename the column")
    if not times:
        return None
    start = times.get("start", 0.0)
    end = times.get("end", start + times.get("duration", math.inf))
    if end <= start:
        raise InputError(f"the segment starts at {start:.10g} and ends at {end:.10g}; give a later end")
    return start, end


def _read_sides(table: tabular.Table) -> list[str | None]:
    """Return each row's side of a stereo file, from the column `side`, or from `channel` if that holds sides."""
    name = "side" if "side" in table.names else "channel"
    cells = [cell.lower() for cell in table.get_column(name)]
    unknown_values = set(cells) - set(_SIDES)
    if not unknown_values:
        return [_SIDES[cell] for cell in cells]
    is_channel_index = len(unknown_values) > 1 and unknown_values <= {"0", "1", "2"}
    if name == "side" or is_channel_index:
        raise InputError(
            f"{table.path}: {name}={min(unknown_values)!r} does not say which side of the file to read; "
            "write left, right or mix, or rename the column"
        )
    return [None] * len(cells)  # The column describes the transmission channel, such as "landline".


def _get_sample_rate(path: Path) -> int:
    with decoding.open_stream(path) as stream:
        return stream.sample_rate


def _measure_duration_s(path: Path) -> float:
    with decoding.open_stream(path) as stream:
        return sum(map(len, stream.blocks)) / stream.sample_rate


def _infer_unit(table: tabular.Table, offsets: list[tuple[float, Path]]) -> str:
    """Return the unit of columns whose headings name none, from the last offset of each segment and its file."""
    is_speechbrain = set(map(tabular.normalise_heading, table.headings)) >= _SPEECHBRAIN_HEADINGS
    # The median row decides, so that one mistyped offset cannot change the unit of all the others.
    offset, path = sorted(offsets)[len(offsets) // 2]
    duration_s = _measure_duration_s(path)
    if offset <= duration_s + _END_TOLERANCE_S:
        return "seconds"
    is_too_late_as_milliseconds = offset / 1000 > duration_s + _END_TOLERANCE_S
    if offset.is_integer() and (is_speechbrain or is_too_late_as_milliseconds):
        return "samples"
    raise InputError(
        f"{table.path}: the offset {offset:.10g} is not in seconds, since {path} lasts {duration_s:.1f} s, "
        f"and could be in milliseconds or samples; {_UNIT_HINT}, or rename columns that are not offsets"
    )


def _convert_spans(table: tabular.Table, recordings: list[Recording]) -> list[Recording]:
    """Convert each `span` from the table's unit to seconds, and name the segment by its file and span."""
    segments = [(recording.span, recording.path) for recording in recordings if recording.span and recording.path]
    if not segments:
        return recordings
    headings = [table.headings[index] for index in _get_time_columns(table).values()]
    units = {_TIME_HEADINGS[tabular.normalise_heading(heading)][1] for heading in headings} - {""}
    if len(units) > 1 or "frames" in units:
        raise InputError(
            f"{table.path}: the columns {' and '.join(headings)} must share one unit, "
            f"which is seconds, milliseconds or samples; convert them, and {_UNIT_HINT}"
        )
    offsets = [(end if end < math.inf else start, path) for (start, end), path in segments]
    unit = units.pop() if units else _infer_unit(table, offsets)
    units_per_second = {
        path: _get_sample_rate(path) if unit == "samples" else {"seconds": 1, "milliseconds": 1000}[unit]
        for path in {path for _, path in segments}
    }
    converted = []
    for recording in recordings:
        if recording.span and recording.path:
            start_s = recording.span[0] / units_per_second[recording.path]
            end_s = recording.span[1] / units_per_second[recording.path]
            name = f"{recording.name}#{start_s:09.3f}-{end_s:09.3f}"  # Padded, so that names sort by time.
            recording = replace(
                recording, name=name, session=recording.session or recording.name, span=(start_s, end_s)
            )
        converted.append(recording)
    return converted


def resolve_path(name: str, directories: list[Path]) -> Path:
    """Return the listed path `name` below the first of `directories` that holds it, or else below the first.

    Backslashes are separators, and accents may be composed (NFC) or decomposed (NFD, as macOS stores them).
    """
    name = name.replace("\\", "/")
    spellings = [name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)]
    candidates = (directory / spelling for directory in directories for spelling in spellings)
    return next(filter(os.path.exists, candidates), directories[0] / name)


def lists_existing_file(path: Path) -> bool:
    """Return whether `path` has the columns of a manifest, and at least one of its paths leads to a file."""
    table = _read_columns(path, {"path", "speaker"}, is_strict=False)
    if table is None:
        return False
    path_columns = [cells for name, cells in zip(table.names, table.columns) if name == "path"]
    return any(os.path.isfile(resolve_path(cell, [path.parent])) for cells in path_columns for cell in cells)


def read_manifest(path: Path) -> list[Recording]:
    """Read a table of `path` and `speaker`, with optional `sex`, `session`, `side`, `start` and `end`.

    Parameters
    ----------
    path : Path
        The table. The paths in it are relative to its directory.

    Returns
    -------
    list of Recording
        One for each row, or none if the table lacks a required column. Speaker names that differ only by letter
        case or white space take their first spelling.

    Raises
    ------
    InputError
        If rows are invalid, with a line for each of the first 20, or if the unit of `start` and `end` is ambiguous.
    """
    table = _read_columns(path, {"path", "speaker"})
    if table is None:
        return []
    time_columns = _get_time_columns(table)
    rows = zip(*map(table.get_column, ("path", "speaker", "session", "sex")), _read_sides(table))
    spellings: dict[str, str] = {}
    recordings = []
    errors = []
    for row_index, (path_cell, speaker, session, sex, side) in enumerate(rows):
        audio_path = resolve_path(path_cell, [path.parent])
        try:
            if not speaker:
                raise InputError("the speaker is empty; fill or delete the row")
            if not path_cell:
                raise InputError("the path is empty; fill or delete the row")
            if not os.path.isfile(audio_path):
                raise InputError(f"there is no file {audio_path}; give its path from the CSV's directory")
            span = _parse_bounds(table, row_index, time_columns)
        except InputError as error:
            errors.append(f"line {table.line_numbers[row_index]}: {error}")
            continue
        speaker = spellings.setdefault(normalise_speaker_name(speaker), " ".join(speaker.split()))
        name = path_cell.replace("\\", "/")
        session = " ".join(session.split())
        recordings.append(Recording(speaker, name, audio_path, session, parse_sex(sex), side=side, span=span))
    raise_if_errors(truncate_errors(errors), str(path))
    return _convert_spans(table, recordings)


def read_speaker_sexes(paths: Iterable[Path]) -> dict[str, str]:
    """Return the sex of each speaker in the tables at `paths`, keyed by `normalise_speaker_name`."""
    sexes: dict[str, str] = {}
    for path in paths:
        table = _read_columns(path, {"speaker"})
        if table is None:
            raise InputError(f"{path}: has no column named speaker; name its columns speaker and sex")
        for line_number, speaker, cell in zip(table.line_numbers, table.get_column("speaker"), table.get_column("sex")):
            sex = parse_sex(cell)
            if speaker and sex and sexes.setdefault(normalise_speaker_name(speaker), sex) != sex:
                raise InputError(f"{path}, line {line_number}: {speaker} is listed with both sexes; delete one row")
    return sexes
