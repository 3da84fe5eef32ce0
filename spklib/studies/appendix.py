"""Study `appendix`: what the thesis's errata and our own choices change (notebook 99).

Its rows are variants of the thesis's, so their `study` label is "thesis".
"""

from typing import Any

from spklib import fusion
from spklib.channels import CLEAN
from spklib.engine import grid
from spklib.engine.rows import Row
from spklib.studies import builtin_systems, protocols, sessions, thesis
from spklib.studies.settings import Settings
from spklib.studies.setup import Setup


def list_sensitivity_variants(settings: Settings) -> dict[str, dict[str, Any]]:
    """Return the parameters that each variant changes."""
    return {
        "baseline": {},
        "energy-25dB": {"energy_db": 25.0},
        "energy-45dB": {"energy_db": 45.0},
        "mel-0-4000Hz": {"mel_low_hz": 0.0, "mel_high_hz": 4000.0},
        "mel-300-3400Hz": {"mel_low_hz": 300.0, "mel_high_hz": 3400.0},
        "preemphasis-0.97": {"preemphasis": 0.97},
        "plain-mccree": {"mccree_analysis": "plain"},
        "ubm-seed+1": {"ubm_seed": settings.ubm_seed + 1},
        "ubm-seed+2": {"ubm_seed": settings.ubm_seed + 2},
    }


def _build_sensitivity_rows(setup: Setup, settings: Settings) -> list[Row]:
    protocol = setup.build_protocol(protocols.select_half_of_trials(settings))
    features = dict.fromkeys((settings.features[0], settings.features[-1]))  # an LP feature and MFCC, by default
    rows = []
    for variant, changes in list_sensitivity_variants(settings).items():
        for feature in features:
            is_affected = feature.name == "mfcc" or "mel_low_hz" not in changes
            variant_settings = settings.override(features=[feature], **(changes if is_affected else {}))
            rows += thesis.build_thesis_grid(variant_settings, protocol, variant=variant)
    return rows


def _build_fusion_errata_rows(setup: Setup, settings: Settings) -> list[Row]:
    rows = []
    for feature_rows in grid.group_rows(thesis.build_thesis_grid(settings, setup.build_protocol()), across="feature"):
        initials = thesis.get_initials(feature_rows)
        rows.append(
            thesis.fuse_features(feature_rows, "sum", initials, is_scaled_separately=True, variant="scaled-separately")
        )
        if set("CPM") <= set(initials):
            rules = fusion.DECISION_RULES
            rows += [thesis.fuse_features(feature_rows, rule, "CPM", variant="omitted-set") for rule in rules]
    return rows


def _build_size_choice_rows(setup: Setup, settings: Settings) -> list[Row]:
    """Return erratum 6: model sizes to choose from on trial 10, and on trial 1, which shares no test with it."""
    sizes = dict.fromkeys(max(settings.mixtures // divisor, 1) for divisor in (4, 2, 1))
    systems = [builtin_systems.build_gmm_ubm(settings, feature=settings.features[0], mixtures=size) for size in sizes]
    return thesis.build_thesis_grid(settings, setup.build_protocol([1, 10]), systems, variant="size-choice")


def build_rows(setup: Setup) -> list[Row]:
    """Return one change at a time, on the thesis's own features and enhancements."""
    settings = setup.settings.restrict_to_thesis()
    rows = _build_sensitivity_rows(setup, settings)
    rows += _build_fusion_errata_rows(setup, settings)
    rows += _build_size_choice_rows(setup, settings)
    rows = [row.relabel(study="thesis", corpus=setup.corpus.name) for row in rows]
    system = builtin_systems.build_gmm_ubm(settings, feature=settings.features[-1])
    return rows + sessions.build_session_rows(setup, system, [CLEAN], study="thesis")
