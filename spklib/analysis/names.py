"""The display names of labels and their values, for figures, tables and prose."""

import re
from collections.abc import Iterable
from typing import Any

import pandas as pd

from spklib import codecs, enhance, features, fusion
from spklib.engine import measures
from spklib.engine.results import Results
from spklib.studies import puzzle

_COLUMN_NAMES = {
    "measure": "Measure",
    "feature": "Feature",
    "mixtures": "Mixtures",
    "adaptation": "Adaptation",
    "trial": "Trial",
    "test_codec": "Test speech",
    "enrol_codec": "Enrolment",
    "enhancement": "Method",
    "ubm_seed": "UBM seed",
    "test_duration_s": "Test duration (s)",
    "snr_db": "SNR (dB)",
    "loss_pct": "Loss (%)",
    "stoi": "STOI",
    "distortion_db": "Spectral distortion (dB)",
}
_VARIANT_NAMES = {
    "without-gmm-band20": "Without the band GMM",
    "without-supervector-mel36": "Without the supervector",
    "without-gmm-mel20": "Without the mean-free GMM",
    "only-gmm-band20": "Only the band GMM",
    "only-supervector-mel36": "Only the supervector",
    "only-gmm-mel20": "Only the mean-free GMM",
    "without-channels": "Without hearing codecs or the band",
    "without-rooms": "Without simulated rooms",
    "without-prosody": "Without pitch, voicing and level",
    "without-whitening": "Without whitening",
    "without-cohort": "Without the cohort",
    "within-session": "Within a session",
    "across-sessions": "Across sessions",
    "leak-equal-speech": "Leak, with as much speech",
    "as-printed": "As the paper has it",
    "baseline": "Our choices",
    "energy-25dB": "Frames within 25 dB",
    "energy-45dB": "Frames within 45 dB",
    "mel-0-4000Hz": "Mel bands of 0–4000 Hz",
    "mel-300-3400Hz": "Mel bands of 300–3400 Hz",
    "preemphasis-0.97": "Pre-emphasis of 0.97",
    "plain-mccree": "Plain analysis for McCree",
    "ubm-seed+1": "A second UBM seed",
    "ubm-seed+2": "A third UBM seed",
}
_PUZZLE_NAMES = {variant: candidate.title for variant, candidate in puzzle.CANDIDATES.items() if variant != "default"}
_FUSION_NAMES = {rule: rule.capitalize() for rule in fusion.DECISION_RULES + fusion.SCORE_RULES}
_display_names = {"clean": "Clean"} | _COLUMN_NAMES | _FUSION_NAMES | _VARIANT_NAMES | _PUZZLE_NAMES
_BAND_PATTERN = re.compile(r"(?P<low>[\d.]+)-(?P<high>[\d.]+)Hz(?:\+(?P<codecs>.+))?")


def register_labels(*components: Any) -> None:
    """Make `format_label` map the `name` of each codec, feature, enhancement, system or measure to its `label`."""
    for component in components:
        if getattr(component, "label", ""):
            _display_names[component.name] = component.label


for _registry in (codecs.REGISTRY, features.REGISTRY, enhance.REGISTRY, measures.REGISTRY):
    register_labels(*_registry.values())


def format_label(label: Any) -> str:
    """Return the display name of a column or of a label's value. An unknown `label` is returned as a string.

    A tuple, or a string of comma-separated parts, is formatted part by part.

    Examples
    --------
    >>> format_label("g723_1"), format_label("mfcc, affine"), format_label("300-3400Hz+amr_12k2+g729")
    ('G.723.1', 'MFCC, Affine', '300–3400 Hz → AMR 12.2 → G.729')
    """
    if isinstance(label, tuple):
        return ", ".join(map(format_label, label)) or "none"
    text = str(label)
    if ", " in text:
        return format_label(tuple(text.split(", ")))
    band_match = _BAND_PATTERN.fullmatch(text)
    if band_match:
        band = f"{band_match['low']}–{band_match['high']} Hz"
        return f"{band} → {format_label(band_match['codecs'])}" if band_match["codecs"] else band
    codec_names = text.split("+")
    if all(name in codecs.REGISTRY for name in codec_names):
        return " → ".join(_display_names[name] for name in codec_names)
    return _display_names.get(text, text)


def format_duration(duration_s: Any) -> str:
    """Return a value of the label `test_duration_s` as text. NaN or None, the whole utterance, reads "whole"."""
    if pd.isna(duration_s):
        return "whole"
    return duration_s if isinstance(duration_s, str) else f"{duration_s:g}"


def describe_missing_codec(results: Results, codec: str) -> str:
    """Return the display name of a test `codec` that was not run, with the reason if `results` has a row for it."""
    rows = results.where(enrol_codec="clean", test_codec=codec).table
    if rows.empty or "status" not in rows:
        return format_label(codec)
    reason = rows.status.iloc[0].removeprefix("not run: ")
    return f"{format_label(codec)} ({reason})"


def join_labels(labels: Iterable[Any], conjunction: str = "and") -> str:
    """Return the display names of `labels` as a list in prose, or "none" if there are none.

    Examples
    --------
    >>> join_labels(["cep", "acw", "mfcc"], "or")
    'CEP, ACW or MFCC'
    """
    names = [format_label(label) for label in labels] or ["none"]
    if len(names) == 1:
        return names[0]
    return f"{', '.join(names[:-1])} {conjunction} {names[-1]}"
