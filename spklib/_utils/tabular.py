"""Read delimited text as programs, people and spreadsheets save it, and keep written cells from running as formulas."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from spklib.errors import InputError

FORMULA_PATTERN = r"[=+\-@\t\r']"  # A spreadsheet evaluates a cell that starts so, unless a quote precedes it.
COMMENT_PATTERN = re.compile(r"#+(\s|$)")  # "#1.flac" does not match: only the caller can tell whether that is a value.
WHITESPACE = " "  # As a delimiter, it stands for any run of white space.
SPREADSHEET_DELIMITERS = "\t;,|"
_PADDING = ',;\t "'  # All that an empty spreadsheet row holds.
_MAX_HEADER_LINE_COUNT = 50
_SAMPLE_SIZE = 2000


class HeaderCandidate(NamedTuple):
    """A line that may be a header: its cells, their column names ("" if unknown), and the rows around it."""

    cells: list[str]
    names: list[str]
    other_rows: list[list[str]]


class _Header(NamedTuple):
    line_number: int
    delimiter: str
    cells: list[str]
    names: list[str]


@dataclass(frozen=True)
class Table:
    """The non-empty rows of a file, as columns of stripped text.

    `headings` holds the header's cells, and `names` the column name of each ("" if unknown). Both are empty for a
    file without a header. `line_numbers` gives the first line of each row.
    """

    path: Path
    headings: list[str]
    names: list[str]
    columns: list[list[str]]
    line_numbers: list[int]

    def find_column(self, name: str) -> int | None:
        """Return the index of the column `name`, or None. Raises InputError if two headings give that name."""
        indices = [index for index, column_name in enumerate(self.names) if column_name == name]
        if len(indices) > 1:
            first = self.headings[indices[0]]
            second = self.headings[indices[1]]
            raise InputError(f"{self.path}: the columns {first!r} and {second!r} both give the {name}; rename one")
        return indices[0] if indices else None

    def get_column(self, name: str) -> list[str]:
        """Return the cells of the column `name`, which are all "" if the table has no such column."""
        index = self.find_column(name)
        return [""] * len(self.line_numbers) if index is None else self.columns[index]


def read_text(path: Path) -> str:
    """Decode the file by its byte-order mark, or else as UTF-8, or else as Windows-1252."""
    from bs4.dammit import UnicodeDammit  # Imported here because it is slow to import.

    if not path.is_file():
        raise InputError(f"{path}: no such file; check the path")
    text = UnicodeDammit(path.read_bytes() or b"\n", user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    return text.replace("\0", "").replace("\ufeff", "")  # Concatenated files have a byte-order mark each.


def escape_formula(cell: Any) -> Any:
    """Return `cell`, prefixed with a quote if a spreadsheet would evaluate it as a formula."""
    return f"'{cell}" if isinstance(cell, str) and re.match(FORMULA_PATTERN, cell) else cell


def normalise_heading(heading: str) -> str:
    """Return the lower-case letters and digits of `heading`, so that "Speaker ID" equals "speaker_id"."""
    return re.sub(r"[\W_]", "", heading.casefold())


def index_headings(headings_by_name: Mapping[str, str]) -> dict[str, str]:
    """Invert a mapping from each column name to its space-separated headings."""
    return {heading: name for name, headings in headings_by_name.items() for heading in headings.split()}


def sample_evenly[T](values: list[T]) -> list[T]:
    """Return at most 2,000 of `values`, spread over the whole list."""
    return values[:: len(values) // _SAMPLE_SIZE + 1]


def _split_line(line: str, delimiter: str) -> list[str]:
    """Split one line, without regard to a quoted cell that continues on the next."""
    if delimiter == WHITESPACE:
        line = " ".join(line.split())
    [cells] = csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True)
    return [cell.strip() for cell in cells]


def _split_rows(path: Path, lines: list[str], delimiter: str, *, is_quoted: bool) -> Iterator[tuple[int, list[str]]]:
    """Iterate over the first line number and the stripped cells of each row."""
    if is_quoted and any('"' in line for line in lines):
        return _parse_quoted_rows(path, lines, delimiter)
    if delimiter == WHITESPACE:
        return enumerate(map(str.split, lines), start=1)
    return enumerate(([cell.strip() for cell in line.split(delimiter)] for line in lines), start=1)


def _parse_quoted_rows(path: Path, lines: list[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    if delimiter == WHITESPACE:
        lines = [" ".join(line.split()) for line in lines]
    # A quotation mark in a comment would otherwise open a cell that swallows the rows below.
    lines = [line.replace('"', "") if line.startswith("#") and line.count('"') % 2 else line for line in lines]
    reader = csv.reader((line + "\n" for line in lines), delimiter=delimiter, skipinitialspace=True)
    line_number = 1
    try:
        for cells in reader:
            if reader.line_num > line_number:  # Strict parsing raises unless the multi-line cell is closed properly.
                row_lines = lines[line_number - 1 : reader.line_num]
                list(csv.reader(row_lines, delimiter=delimiter, skipinitialspace=True, strict=True))
            yield line_number, list(map(str.strip, cells))
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line_number}: {error}; close or delete its quotation mark") from error


def _detect_delimiter(line: str) -> str:
    """Return the delimiter of a data line. A single comma between spaced cells is a decimal comma."""
    line = line.strip()
    has_decimal_comma = line.count(",") == 1 and re.search(r"[^,\s]\s+[^,\s]", line)
    candidates = "\t;" if has_decimal_comma else "\t;,"
    return next((delimiter for delimiter in candidates if delimiter in line), WHITESPACE)


def _detect_shape(lines: list[str]) -> tuple[str, int]:
    """Return the most common delimiter and number of non-empty cells in the lines of a file without a header."""
    data_lines = [line for line in sample_evenly(lines) if line.strip(_PADDING) and not COMMENT_PATTERN.match(line)]
    if not data_lines:
        return WHITESPACE, 0
    [(delimiter, _)] = Counter(map(_detect_delimiter, data_lines)).most_common(1)
    cell_counts = Counter(sum(map(bool, _split_line(line, delimiter))) for line in data_lines)
    [(column_count, _)] = cell_counts.most_common(1)
    return delimiter, column_count


def _find_header(
    lines: list[str], headings: Mapping[str, str], is_header: Callable[[HeaderCandidate], bool], delimiters: str
) -> _Header | None:
    """Return the line near the top that names the most columns, among those that `is_header` accepts."""
    filled_lines = ((line_number, line) for line_number, line in enumerate(lines, start=1) if line.strip(_PADDING))
    top_lines = dict(islice(filled_lines, _MAX_HEADER_LINE_COUNT))
    headers = []
    for delimiter in delimiters:
        rows = {line_number: _split_line(line, delimiter) for line_number, line in top_lines.items()}
        for line_number, cells in rows.items():
            names = [headings.get(normalise_heading(cell), "") for cell in cells]
            other_rows = [row for row in rows.values() if row != cells]
            if any(names) and is_header(HeaderCandidate(cells, names, other_rows)):
                headers.append(_Header(line_number, delimiter, cells, names))
    # A title such as "Speaker" names as many columns as the header "speaker;age", but has fewer cells.
    return max(headers, key=lambda header: (sum(map(bool, header.names)), sum(map(bool, header.cells))), default=None)


def _describe_cell_count(path: Path, line_number: int, cell_count: int, column_count: int) -> str:
    return (
        f"{path}, line {line_number}: {cell_count} fields, where the table has {column_count}; "
        "correct or delete the line, and quote any value that holds the delimiter"
    )


def _read_with_header(path: Path, lines: list[str], header: _Header, *, is_quoted: bool, is_strict: bool) -> Table:
    """Read the rows below `header`, padding those that are short."""
    lines = [""] * header.line_number + lines[header.line_number :]
    headings = header.cells
    names = header.names
    if header.delimiter == WHITESPACE and _detect_shape(lines)[1] == len(headings) + 1:
        # pandas and R write the row index first, without a heading.
        headings = ["", *headings]
        names = ["", *names]
    column_count = len(headings)
    line_numbers = []
    all_cells: list[str] = []
    for line_number, cells in _split_rows(path, lines, header.delimiter, is_quoted=is_quoted):
        if cells == header.cells or not any(cells):
            continue
        if len(cells) > column_count and header.delimiter == "\t" and sum(map(bool, cells)) == column_count:
            cells = list(filter(None, cells))  # Several tabs in a row align the columns.
        if len(cells) != column_count:
            is_too_long = any(cells[column_count:])
            if COMMENT_PATTERN.match(cells[0]) or (is_too_long and cells[0].startswith("#")):
                continue
            if is_too_long and is_strict:
                raise InputError(_describe_cell_count(path, line_number, len(cells), column_count))
            cells = cells[:column_count] + [""] * (column_count - len(cells))
        line_numbers.append(line_number)
        all_cells += cells
    columns = [all_cells[index::column_count] for index in range(column_count)]
    return Table(path, headings, names, columns, line_numbers)


def _read_without_header(path: Path, lines: list[str]) -> Table:
    """Read rows that must all have the same number of non-empty cells."""
    delimiter, column_count = _detect_shape(lines)
    line_numbers = []
    all_cells: list[str] = []
    for line_number, cells in _split_rows(path, lines, delimiter, is_quoted=True):
        if "" in cells:
            cells = list(filter(None, cells))
        if cells and len(cells) == column_count:
            line_numbers.append(line_number)
            all_cells += cells
        elif "".join(cells).strip(_PADDING) and not cells[0].startswith("#"):
            raise InputError(_describe_cell_count(path, line_number, len(cells), column_count))
    columns = [all_cells[index::column_count] for index in range(column_count)]
    return Table(path, [], [], columns, line_numbers)


def _read_lines(path: Path) -> list[str]:
    return read_text(path).replace("\r\n", "\n").replace("\r", "\n").split("\n")


def read_spreadsheet(
    path: Path,
    *,
    headings: Mapping[str, str],
    is_header: Callable[[HeaderCandidate], bool],
    is_quoted: bool = True,
    is_strict: bool = True,
) -> Table | None:
    """Read a table that needs a header. Lines above the header, repeats of it and empty rows are skipped.

    Parameters
    ----------
    path : Path
        A file delimited by tabs, semicolons, commas or vertical bars.
    headings : mapping of str to str
        The column name for each heading, as `normalise_heading` spells it.
    is_header : callable
        Whether a line that holds a known heading is the header, rather than a title or a row.
    is_quoted : bool
        Whether quotation marks enclose cells. If False they are text.
    is_strict : bool
        Whether a row with more cells than the header is an error. If False it is truncated.

    Returns
    -------
    Table or None
        None if there is no header.

    Raises
    ------
    InputError
        If the file is missing, or a row is malformed.
    """
    lines = _read_lines(path)
    header = _find_header(lines, headings, is_header, SPREADSHEET_DELIMITERS)
    if header is None:
        return None
    return _read_with_header(path, lines, header, is_quoted=is_quoted, is_strict=is_strict)


def read_table(path: Path, *, headings: Mapping[str, str], is_header: Callable[[HeaderCandidate], bool]) -> Table:
    """Read a table as `read_spreadsheet` does, except that its header is optional and white space may delimit it.

    A line that starts with "#" and has the wrong number of cells is a comment. One that has the right number is
    returned, since an id may start with "#".
    """
    lines = _read_lines(path)
    header = _find_header(lines, headings, is_header, SPREADSHEET_DELIMITERS + WHITESPACE)
    if header is None:
        return _read_without_header(path, lines)
    return _read_with_header(path, lines, header, is_quoted=True, is_strict=True)
