"""The results that the two papers report, all measured on TIMIT. printed.csv gives the source table of each."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from spklib import fusion
from spklib.engine import labels
from spklib.engine.results import Results

# The thesis's table 4.5: the best features and the best enhancement, by measure and codec.
OPTIMUM = {
    "isr_pct": {
        "g723_1": (["mfcc"], "mccree+affine"),
        "g729": (["mfcc"], "mccree+affine"),
        "amr_12k2": (["vote"], "affine"),
    },
    "eer_pct": {
        "g723_1": (["mfcc", "sum", "product"], "mccree+affine"),
        "g729": (["mfcc", "sum", "product"], "mccree+affine"),
        "amr_12k2": (["mfcc", "sum", "product"], "affine"),
    },
}


@cache
def load_results(study: str) -> Results:
    """Return the reported results of the `study` "thesis" or "mismatch", which have no bootstrap draws."""
    records = pd.read_csv(Path(__file__).with_name("printed.csv"))
    records = records[records.study == study]
    key_columns = ["study", "enrol_codec", "test_codec", "enhancement", "feature"]
    table = records.pivot_table("value", key_columns, "measure", sort=False).reset_index()
    is_fused = table.feature.isin(fusion.DECISION_RULES + fusion.SCORE_RULES)
    table["fused"] = np.where(is_fused, "CAPM", "")  # the tables report only the fusion of all four features
    default_labels = {label: value for label, value in labels.DEFAULTS.items() if label not in table}
    return Results(table.assign(**default_labels))
