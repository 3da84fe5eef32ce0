"""Test the CSV form of a run's tables."""

import io

import pandas as pd
from pandas.testing import assert_frame_equal

from spklib.outputs import tables


def test_format_csv_escapes_formulas_in_headings_and_cells_reversibly():
    table = pd.DataFrame({"=SUM(1,2)": ["@x"], "'quoted": [-1.5]})
    content = tables.format_csv(table)
    assert content == b"\"'=SUM(1,2)\",''quoted\n'@x,-1.5\n"
    assert_frame_equal(tables.read_csv(io.BytesIO(content)), table, check_exact=True)
