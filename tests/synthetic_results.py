"""Build Results from given EERs, for tests of tables and figures that need no experiment."""

import pandas as pd

from spklib.engine import labels
from spklib.engine.results import Results


def build_duration_rows(eers_by_duration, **row_labels):
    """Return a row for each test duration in `eers_by_duration`. The labels default to MFCC on clean speech."""
    common_columns = labels.DEFAULTS | {"feature": "mfcc", "status": "ok"} | row_labels
    return [common_columns | {"test_duration_s": key, "eer_pct": eer} for key, eer in eers_by_duration.items()]


def build_results(*row_lists):
    """Return the rows of all `row_lists` as Results without bootstrap draws."""
    return Results(labels.cast_columns(pd.DataFrame([row for rows in row_lists for row in rows])))
