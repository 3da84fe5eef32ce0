"""The label columns of results.csv, and the values that each may be filtered by (docs/outputs.md)."""

from collections.abc import Collection
from numbers import Real
from typing import Any

import pandas as pd

from spklib import codecs, enhance, features, fusion
from spklib.channels import Channel
from spklib.engine import measures
from spklib.errors import InputError, validate_choice

# The names and their order are part of the stored format: they make up each key of scores/<study>.npz.
DEFAULTS: dict[str, Any] = {
    "study": "",
    "corpus": "",
    "system": "gmm-ubm",
    "variant": "default",
    "enrol_codec": "clean",
    "test_codec": "clean",
    "enhancement": "none",
    "feature": "",
    "fused": "",
    "mixtures": None,
    "adaptation": "",
    "trial": 0,
    "noise": "none",
    "snr_db": None,
    "loss_pct": 0.0,
    "loss_burst": None,
    "rate_hz": 8000,
    "test_duration_s": None,
}
NAMES = list(DEFAULTS)
CONDITION_NAMES = [name for name in NAMES if name != "trial"]
TEXT_NAMES = [name for name, default in DEFAULTS.items() if isinstance(default, str)]
FLOAT_COLUMNS = ("snr_db", "loss_pct", "loss_burst", "test_duration_s", *measures.COLUMNS)
COLUMNS = [*NAMES[: NAMES.index("noise")], "status", *measures.COLUMNS, *NAMES[NAMES.index("noise") :]]
# The values that are valid filters even if a run left them out. Their estimates then read "not run".
BUILTIN_VALUES: dict[str, Collection[str]] = {
    "study": ("thesis", "sweep", "mismatch", "robust", "stress", "neural", "replication", "puzzle"),
    "enrol_codec": ("clean", *codecs.REGISTRY),
    "test_codec": ("clean", *codecs.REGISTRY),
    "enhancement": enhance.REGISTRY,
    "feature": (*features.REGISTRY, *fusion.DECISION_RULES, *fusion.SCORE_RULES),
    "fused": ("", "CPM", *fusion.FEATURE_SETS),
    "system": ("gmm-ubm", "robust", "neural", "sherpa-onnx"),
    "variant": ("default",),
    "adaptation": ("means", "all"),
    "noise": ("none", "white", "babble"),
    "status": ("ok",),
}


def round_label(label: str, value: Any) -> Any:
    """Return a real `value` with the six significant digits that files keep, so that live and stored rows match."""
    return float(f"{float(value):g}") if label in FLOAT_COLUMNS and value is not None else value


def _format_enrolment_channel(channel: Channel) -> str:
    """Return the channel's name with its noise and its packet loss, for which the enrolment has no other label."""
    parts = [channel.name]
    if channel.noise:
        parts.append(f"{channel.noise.name} {channel.snr_db:g} dB")
    if channel.loss_pct:
        parts.append(f"loss {channel.loss_pct:g}%")
    if channel.burst:
        parts.append(f"burst {channel.burst:g}")
    return "; ".join(parts)


def describe_channels(enrolment_channel: Channel, test_channel: Channel) -> dict[str, Any]:
    """Return the labels that the two channels of an experiment determine."""
    return {
        "enrol_codec": _format_enrolment_channel(enrolment_channel),
        "test_codec": test_channel.name,
        "noise": test_channel.noise.name if test_channel.noise else "none",
        "snr_db": test_channel.snr_db,
        "loss_pct": test_channel.loss_pct,
        "loss_burst": test_channel.burst,
        "rate_hz": test_channel.rate,
    }


def cast_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with the same column types however many of its values are missing."""
    dtypes: dict[str, Any] = {"mixtures": "Int64", **dict.fromkeys(FLOAT_COLUMNS, float)}
    return table.astype({column: dtype for column, dtype in dtypes.items() if column in table})


def validate_filter(table: pd.DataFrame, label: str, values: Collection[Any]) -> None:
    """Raise InputError unless `table` has `label`, and each of `values` occurs in it or could occur in a run."""
    validate_choice("label", label, [column for column in table if column not in measures.COLUMNS])
    builtin_values = BUILTIN_VALUES.get(label, ())
    for value in values:
        if label in NAMES and label not in TEXT_NAMES:
            if isinstance(value, bool) or not (value is None or isinstance(value, Real)):
                raise InputError(f"{label}={value!r}: give a number")
        elif value not in builtin_values and not (value is None and table[label].isna().any()):
            validate_choice(label, value, dict.fromkeys([*table[label].dropna().unique(), *builtin_values]))
