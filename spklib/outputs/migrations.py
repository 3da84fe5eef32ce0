"""Bring the tables of an earlier format to the current one as they are read. The files are never rewritten.

Format 2 added draws/, and the `corpus` of a claim. Format 3 added the label `test_duration_s` and the draws of minDCF.
"""

from typing import Any

import numpy as np
import pandas as pd

FORMAT = 3
# In format 1, these tables called the identification errors isr_pct.
_ERROR_TABLES = ("robust_gain", "robust_ablation", "robust_unseen_codec", "stress_tandem", "stress_wideband")


def migrate_results(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of results.csv or intervals.csv with every label. Before format 3 all tests were whole."""
    return table if "test_duration_s" in table else table.assign(test_duration_s=np.nan)


def migrate_table(name: str, table: pd.DataFrame, record: dict[str, Any]) -> pd.DataFrame:
    """Return tables/<name>.csv of the run with this run.json, with the current columns."""
    if record.get("format") == 1 and name in _ERROR_TABLES:
        table = table.replace("isr_pct", "id_error_pct")
        return table.rename(columns=lambda column: column.replace("isr", "id_error"))
    if name == "claims" and "corpus" not in table:
        return table.assign(corpus=record["corpus"]["name"], lacking="")
    return table
