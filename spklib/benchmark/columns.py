"""Decide which columns of a trial list or score file hold the ids, the score and the label."""

import math
import re
from collections import Counter

from spklib._utils import tabular
from spklib.errors import InputError

IDS = ["enrolment", "test"]
HEADINGS = tabular.index_headings(
    {
        "enrolment": "enrol enroll enrolment enrollment enrolid enrollid model modelid utt1 path1",
        "test": "test testid segment segmentid utt2 path2",
        "side": "side",
        "score": "score scores llr",
        "target": "label labels key targettype istarget target",
    }
)
_TARGET_WORDS = dict.fromkeys(("target", "tgt", "true"), True)
_NONTARGET_WORDS = dict.fromkeys(("nontarget", "non-target", "imp", "false"), False)
LABELS = _TARGET_WORDS | _NONTARGET_WORDS | {"1": True, "0": False, "1.0": True, "0.0": False}

# The column orders of files without a header.
_TRIAL_LAYOUTS = ["enrolment test", "enrolment test target", "target enrolment test"]
_SCORE_LAYOUTS = [
    "score target",
    "target score",
    "enrolment test score",
    "score enrolment test",
    "enrolment test score target",
    "enrolment test target score",
    "target enrolment test score",
    "score enrolment test target",
    "score target enrolment test",
    "target score enrolment test",
]


def parse_number(cell: str) -> float:
    """Parse a number with a decimal point or comma and any minus sign, and return NaN for anything else."""
    if "_" in cell:  # Python would read the id 103_1240 as a number.
        return math.nan
    try:
        return float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return math.nan


def _get_possible_names(cell: str) -> list[str]:
    """Return the names of the columns in which `cell` would be a valid value."""
    is_label = cell.lower() in LABELS
    is_number = math.isfinite(parse_number(cell))
    is_unsigned_integer = cell.isdigit()
    names = []
    if is_label:
        names.append("target")
    if is_number and not (is_unsigned_integer and cell.startswith("0") and len(cell) > 1):
        names.append("score")
    if is_unsigned_integer or not (is_label or is_number):
        names += IDS
    return names


def _count_valid_cells(cells: list[str]) -> Counter[str]:
    """Count, for each column name, the cells of a sample that would be valid under it."""
    return Counter(name for cell in tabular.sample_evenly(cells) for name in _get_possible_names(cell))


def is_header(line: tabular.HeaderCandidate) -> bool:
    """Return whether `line` names the columns, rather than being a comment or a trial such as `utt1 utt2 target`."""
    if line.cells[0].startswith("#") or len(line.cells) < 2:
        return False
    if any(cell.lower() in _NONTARGET_WORDS or math.isfinite(parse_number(cell)) for cell in line.cells):
        return False
    if any(name in ("score", "target") and cell.lower() not in LABELS for cell, name in zip(line.cells, line.names)):
        return True
    # What remains could be a trial. It is one if other rows have such ids, as utt3 is like utt1.
    id_patterns = {re.sub(r"\d+", "0", cell) for cell, name in zip(line.cells, line.names) if name in IDS}
    has_similar_ids = any(re.sub(r"\d+", "0", cell) in id_patterns for row in line.other_rows for cell in row)
    return set(IDS) <= set(line.names) and not has_similar_ids


def _find_side_column(table: tabular.Table) -> int | None:
    """Return the index of the column `side`, or of a column `channel` that holds only NIST's sides, a and b."""
    for index, heading in enumerate(table.headings):
        is_channel = tabular.normalise_heading(heading) == "channel"
        if is_channel and "side" not in table.names and {cell.lower() for cell in table.columns[index]} <= {"a", "b"}:
            return index
    return table.find_column("side")


def _assign_by_header(table: tabular.Table, *, has_scores: bool) -> dict[str, int]:
    """Take the named columns, and unnamed ones only where no other could hold the score or the ids."""
    named_indices = {name: table.find_column(name) for name in dict.fromkeys(HEADINGS.values())}
    named_indices["side"] = _find_side_column(table)
    indices = {name: index for name, index in named_indices.items() if index is not None}
    row_count = len(tabular.sample_evenly(table.line_numbers))
    score_indices: list[int] = []
    id_indices: list[int] = []
    for index, heading in enumerate(table.headings):
        if table.names[index] or index in indices.values() or not heading:
            continue
        valid_counts = _count_valid_cells(table.columns[index])
        if valid_counts["target"] == row_count:  # A label must be named, since these may be the system's decisions.
            continue
        if valid_counts["test"] >= valid_counts["score"]:
            id_indices.append(index)
        else:
            score_indices.append(index)
    if has_scores and "score" not in indices:
        if len(score_indices) != 1:
            raise InputError(f"{table.path}: cannot tell which of {table.headings} is the score; name it `score`")
        indices["score"] = score_indices[0]
    missing_ids = [name for name in IDS if name not in indices]
    if len(id_indices) == len(missing_ids):
        return indices | dict(zip(missing_ids, id_indices))
    if missing_ids and not (has_scores and "target" in indices):
        raise InputError(f"{table.path}: cannot tell which of {table.headings} are ids; name them `enrolment`, `test`")
    if missing_ids:  # One id cannot name a trial, so the scores are taken without ids.
        return {name: indices[name] for name in ("score", "target")}
    return indices


def _assign_by_values(table: tabular.Table, *, has_scores: bool) -> dict[str, int]:
    """Take the one layout under which the most cells are valid."""
    row_count = len(tabular.sample_evenly(table.line_numbers))
    valid_counts = list(map(_count_valid_cells, table.columns))
    totals = {}
    for layout in _SCORE_LAYOUTS if has_scores else _TRIAL_LAYOUTS:
        counts = [column_counts[name] for column_counts, name in zip(valid_counts, layout.split())]
        if len(layout.split()) == len(table.columns) and min(counts) >= row_count / 2:
            totals[layout] = sum(counts)
    first_row = " ".join(cells[0] for cells in table.columns)
    location = f"{table.path}, line {table.line_numbers[0]}"
    if not totals:
        expected = "a score with two ids or a label" if has_scores else "a trial"
        example = "`enrolment test score`" if has_scores else "`1 a.wav b.wav` or `enrolment test target`"
        raise InputError(
            f"{location}: {first_row!r} is not {expected}; give {example}, or name the columns in a header"
        )
    best_layouts = [layout for layout, total in totals.items() if total == max(totals.values())]
    # Scores without labels are matched to a key by their ids, which fails if Kaldi's order is the wrong one.
    if len(best_layouts) > 1 and best_layouts[0] != "enrolment test score":
        candidates = " or ".join(f"`{layout.replace('target', 'label')}`" for layout in best_layouts[:2])
        raise InputError(f"{location}: {first_row!r} could be {candidates}; name the columns in a header")
    return {name: index for index, name in enumerate(best_layouts[0].split())}


def assign_columns(table: tabular.Table, *, has_scores: bool) -> dict[str, int]:
    """Return the index of each column of `table` among `enrolment`, `test`, `side`, `score` and `target`.

    Raises InputError if the ids of a trial list or the scores of a score file are missing, or are ambiguous.
    """
    if table.headings:
        return _assign_by_header(table, has_scores=has_scores)
    return _assign_by_values(table, has_scores=has_scores)
