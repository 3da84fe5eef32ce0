"""Tabulate the study `neural`, for notebook 12 and the headline."""

from functools import partial
from typing import Any

import pandas as pd

from spklib.analysis import compare
from spklib.engine.estimates import Estimate
from spklib.engine.results import Results
from spklib.studies import neural

MEAN_LABEL = "Mean of the four"


def estimate_error(results: Results, measure: str, channel_name: str, system_name: str, **filters: Any) -> Estimate:
    """Return one system's error on narrowband tests.

    Parameters
    ----------
    results : Results
        The rows of the study `neural`.
    measure : {"id_error_pct", "eer_pct"}
    channel_name : str
        A value of `test_codec`, or MEAN_LABEL for the mean over the study's four telephone channels.
    system_name : {"thesis", "robust", "sherpa-onnx", "neural"}
    **filters
        Further labels, which override the system's own, such as `variant`.

    Returns
    -------
    Estimate
        In percent, or NaN if a row was not run.
    """
    test_codec = neural.SEEN_CHANNELS if channel_name == MEAN_LABEL else channel_name
    default_filters = neural.SYSTEM_FILTERS[system_name] | {"test_codec": test_codec, "rate_hz": 8000}
    return results.estimate(measure, **default_filters | filters)


def label_channels(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with the channels' full names as its index, since `test_codec` does not name the noise."""
    return table.rename(index=neural.CHANNEL_TITLES)


def tabulate_systems(results: Results, measure: str) -> pd.DataFrame:
    """Return `measure` with a column for each system, and rows for clean speech, the four channels and their mean."""
    channel_names = ["clean", *neural.SEEN_CHANNELS, MEAN_LABEL]
    estimate_cell = partial(estimate_error, results, measure)
    return label_channels(compare.build_table(estimate_cell, channel_names, neural.SYSTEM_FILTERS, "test_codec"))
