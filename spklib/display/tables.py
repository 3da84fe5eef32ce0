"""Format a DataFrame as a Markdown or LaTeX table. Markup in a user's text is escaped in both."""

import re
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from spklib.analysis.names import format_duration, format_label
from spklib.engine.estimates import Estimate

if TYPE_CHECKING:
    from pandas.io.formats.style import Styler

# Styler escapes LaTeX's ten special characters. These others break a table in pdflatex's default setup.
_LATEX_SYMBOLS = str.maketrans({
    "[": "{[}", "]": "{]}", "*": "{*}",  # at the start of a row, they would be an argument of the preceding \\
    "<": "$<$", ">": "$>$", "|": "$|$", "`": r"\`{}",  # the OT1 font encoding has other glyphs for them
    "−": "$-$", "→": r"$\rightarrow$", "∞": r"$\infty$", "α": r"$\alpha$",
})  # fmt: skip
# What fits a page of the article class: rows, and characters in a line of each font size.
_MAX_PAGE_ROW_COUNT = 35
_SMALL_LINE_LENGTH = 80
_SCRIPTSIZE_LINE_LENGTH = 84


def escape_markdown(text: Any) -> str:
    r"""Return `text` on one line, with Markdown's special characters escaped.

    Examples
    --------
    >>> print(escape_markdown("my_codec *2*"))
    my\_codec \*2\*
    """
    single_line = " ".join(str(text).split())
    return re.sub(r"([\\`*_{}\[\]<>|#$&~^@!])", r"\\\1", single_line)


def strip_markdown(markdown: str) -> str:
    """Return `markdown` as plain text, without emphasis, link targets or escapes."""
    without_links = re.sub(r"(?<!\\)\[([^\]]*)\]\([^)]*\)", r"\1", markdown)
    return re.sub(r"\\(.)|[*`]", lambda match: match[1] or "", without_links)


def _format_cell(value: Any, digits: int) -> str:
    if value is None:
        return ""
    if isinstance(value, Estimate):
        return format(value, f".{digits}f")
    if not isinstance(value, float | np.floating):
        return format_label(value)
    if np.isnan(value):
        return "not run"
    return f"{value:z.{digits}f}".replace("-", "−")


def _format_index_value(value: Any, level_name: Any, digits: int) -> str:
    if level_name == "test_duration_s":
        return format_duration(value)
    if isinstance(value, float):
        return f"{value:g}"
    return _format_cell(value, digits)


def _format_index(index: pd.Index, digits: int) -> list[list[str]]:
    """Return the text of each level for each row. An outer level is blank where it repeats the previous row."""
    rows = []
    previous_key: tuple = ()
    for entry in index:
        key = entry if isinstance(entry, tuple) else (entry,)
        row = []
        for depth, (value, level_name) in enumerate(zip(key, index.names), start=1):
            is_repeated = depth < index.nlevels and key[:depth] == previous_key[:depth]
            row.append("" if is_repeated else _format_index_value(value, level_name, digits))
        rows.append(row)
        previous_key = key
    return rows


def _format_cells(frame: pd.DataFrame, digits: int) -> tuple[list[str], list[list[str]], list[bool]]:
    """Return the header's text, the text of each row, and whether each column is numeric.

    The index levels become the first columns, unless the index is an unnamed RangeIndex.
    """
    header = [_format_cell(name, digits) for name in frame.columns]
    rows = [[_format_cell(value, digits) for value in row] for row in frame.itertuples(index=False)]
    is_numeric = [pd.api.types.is_numeric_dtype(dtype) for dtype in frame.dtypes]
    if isinstance(frame.index, pd.RangeIndex) and frame.index.name is None:
        return header, rows, is_numeric
    header = [_format_cell(name, digits) for name in frame.index.names] + header
    rows = [index_row + row for index_row, row in zip(_format_index(frame.index, digits), rows)]
    is_numeric = [False] * frame.index.nlevels + is_numeric
    return header, rows, is_numeric


def format_markdown(frame: pd.DataFrame, digits: int = 1) -> str:
    """Return `frame` as a Markdown pipe table, with `digits` decimals. NaN reads "not run", and None is blank.

    Examples
    --------
    >>> print(format_markdown(pd.DataFrame({"test_codec": ["g729"], "eer_pct": [3.14]})))
    | Test speech | EER (%) |
    | :-- | --: |
    | G.729 | 3.1 |
    """
    header, rows, is_numeric = _format_cells(frame, digits)
    lines = [[escape_markdown(text) for text in row] for row in (header, *rows)]
    lines.insert(1, ["--:" if is_right_aligned else ":--" for is_right_aligned in is_numeric])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _compute_column_widths(columns: list[tuple[str, ...]]) -> np.ndarray:
    """Return each column's fraction of the line width, given its header and then its cells.

    Each column gets the width of its longest word. The rest of the line is divided in proportion to what each needs
    to hold its longest cell without wrapping.
    """
    padding = 2.5  # in characters
    word_widths = np.array([max(map(len, " ".join(column).split()), default=0) for column in columns]) + padding
    cell_widths = np.array([max(map(len, column[1:]), default=0) for column in columns]) + padding
    extra_widths = np.maximum(cell_widths - word_widths, 0.1)
    remaining_width = max(_SCRIPTSIZE_LINE_LENGTH - word_widths.sum(), 0)
    widths = word_widths + remaining_width * extra_widths / extra_widths.sum()
    return 0.995 * widths / widths.sum()  # the sum stays below 1 after rounding to three decimals


def _select_latex_layout(header: list[str], rows: list[list[str]], is_numeric: list[bool]) -> tuple[str, str]:
    """Return the font size commands and the column format. A wide table gets a smaller font and wrapping columns."""
    columns = list(zip(header, *rows))
    line_length = sum(max(map(len, column)) + 3 for column in columns)
    if line_length <= _SMALL_LINE_LENGTH:
        return r"\small", "".join("r" if is_right_aligned else "l" for is_right_aligned in is_numeric)
    column_format = "".join(
        rf">{{\raggedright\arraybackslash}}p{{\dimexpr{width:.3f}\linewidth-2\tabcolsep}}"
        for width in _compute_column_widths(columns)
    )
    return r"\scriptsize\setlength{\tabcolsep}{2pt}", column_format


def _replace_latex_symbols(text: Any) -> str:
    return " ".join(text.split()).translate(_LATEX_SYMBOLS)


def _build_latex_styler(header: list[str], rows: list[list[str]]) -> Styler:
    """Return a Styler that escapes `header` and `rows` for LaTeX."""
    styler = pd.DataFrame(rows, columns=header).style.hide(axis="index")
    styler.format(_replace_latex_symbols, escape="latex")
    return styler.format_index(_replace_latex_symbols, axis="columns", escape="latex")


def _escape_latex(text: str) -> str:
    """Return `text` escaped as a cell is, because `Styler.to_latex` does not escape a caption."""
    return _build_latex_styler([text], []).to_string().strip()


def format_latex(frame: pd.DataFrame, caption: str, label: str, digits: int = 1) -> str:
    """Return `frame` as a LaTeX table that fits the line width.

    Parameters
    ----------
    frame : pandas.DataFrame
        Its cells read as in `format_markdown`.
    caption : str
        In Markdown, whose markup is removed.
    label : str
        The key for cross-references, such as "tab:results".
    digits : int, optional
        The number of decimals.

    Returns
    -------
    str
        A `table` that needs the packages booktabs and array; or a `longtable`, for more than 35 rows.
    """
    header, rows, is_numeric = _format_cells(frame, digits)
    size_commands, column_format = _select_latex_layout(header, rows, is_numeric)
    styler = _build_latex_styler(header, rows)
    options: dict[str, Any] = {
        "caption": _escape_latex(strip_markdown(caption)),
        "label": label,
        "column_format": column_format,
        "hrules": True,
    }
    if len(rows) > _MAX_PAGE_ROW_COUNT:
        longtable = styler.to_latex(environment="longtable", **options)
        return f"{{{size_commands}\n{longtable}}}\n"
    # A float resets the font size, so the commands must be inside it. Styler writes each selector there as a command.
    styler.set_table_styles([{"selector": size_commands.removeprefix("\\"), "props": ":"}])
    return styler.to_latex(environment="table", position_float="centering", **options)
