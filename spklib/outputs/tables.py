"""Tables as CSV files, in which a user's text stays text."""

import re
from pathlib import Path
from typing import IO, Any

import pandas as pd

from spklib._utils.tabular import FORMULA_PATTERN
from spklib.engine import labels
from spklib.engine.estimates import Estimate

_NUMERIC_COLUMNS = ("mixtures", *labels.FLOAT_COLUMNS, "margin", "printed", "estimate", "low", "high")


def _replace_in_text(table: pd.DataFrame, pattern: str, replacement: str) -> pd.DataFrame:
    """Return `table` with `pattern` replaced in its text cells and its headings."""
    table = table.copy()
    for name, column in table.select_dtypes(exclude="number").items():
        if any(re.match(pattern, str(value)) for value in column.unique()):
            table[name] = column.replace(pattern, replacement, regex=True)
    return table.rename(columns=lambda name: re.sub(pattern, replacement, name) if isinstance(name, str) else name)


def format_csv(table: pd.DataFrame) -> bytes:
    """Return `table` as UTF-8, with six significant digits, and a quote before text that looks like a formula."""
    quoted_table = _replace_in_text(table, rf"^({FORMULA_PATTERN})", r"'\1")
    return quoted_table.to_csv(index=False, float_format="%.6g", lineterminator="\n").encode()


def read_csv(file: Path | IO[bytes]) -> pd.DataFrame:
    """Read what `format_csv` wrote. Labels stay text, even a corpus named 007 or a feature named NA."""
    text_dtypes = dict.fromkeys((*labels.TEXT_NAMES, "section"), str)
    table = pd.read_csv(file, dtype=text_dtypes, keep_default_na=False, na_values=dict.fromkeys(_NUMERIC_COLUMNS, ""))
    return labels.cast_columns(_replace_in_text(table, rf"^'({FORMULA_PATTERN})", r"\1"))


def flatten_table(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with named index levels as columns, one row of headings, and three columns for an Estimate."""
    columns: dict[str, Any] = {}
    for label, column in table.reset_index(drop=table.index.names == [None]).items():
        name = "_".join(map(str, label)).strip("_") if isinstance(label, tuple) else str(label)
        if any(isinstance(value, Estimate) for value in column):
            for suffix, attribute in (("", "value"), ("_low", "low"), ("_high", "high")):
                columns[name + suffix] = [getattr(value, attribute, value) for value in column]
        else:
            columns[name] = list(column)
    return pd.DataFrame(columns)


def merge_rows(old: pd.DataFrame, new: pd.DataFrame, key_columns: list[str], sort_columns: list[str]) -> pd.DataFrame:
    """Return `new`, and the rows of `old` whose keys it lacks; sorted, so that the order of writing does not matter."""
    combined = pd.concat([table for table in (old, new) if len(table)] or [new], ignore_index=True)
    key_numbers = combined.groupby(key_columns, sort=False, dropna=False).ngroup()
    is_replaced = key_numbers.isin(key_numbers[len(old) :]) & (combined.index < len(old))
    sorted_first = {"thesis": "", "default": ""}
    return combined[~is_replaced].sort_values(
        sort_columns, key=lambda column: column.replace(sorted_first), kind="stable"
    )
