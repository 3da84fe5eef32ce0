"""Study `thesis`: Mudrowsky's final experiments (table 4.2)."""

from collections.abc import Iterable
from typing import Any

from spklib import enhance, fusion
from spklib.channels import CLEAN, Channel
from spklib.engine import grid
from spklib.engine.rows import Row
from spklib.engine.system import System
from spklib.studies import builtin_systems
from spklib.studies.settings import Settings
from spklib.studies.setup import Setup


def list_test_channels(settings: Settings) -> list[Channel]:
    """Return clean speech and each of the run's codecs."""
    return [CLEAN, *map(Channel, settings.codecs)]


def build_thesis_grid(
    settings: Settings, protocol: grid.Protocol, systems: Iterable[System] | None = None, **labels: Any
) -> list[Row]:
    """Return the grid of table 4.2: every feature, on clean speech and on every codec with every enhancement."""
    return grid.build_grid(
        protocol,
        systems=[builtin_systems.build_gmm_ubm(settings)] if systems is None else systems,
        features=settings.features,
        enhancements=settings.resolve_enhancements(),
        test_channels=list_test_channels(settings),
        **labels,
    )


def get_initials(feature_rows: list[Row]) -> str:
    """Return table 3.2's name for those of one condition's rows that the thesis would fuse, such as "CAPM"."""
    names = [row.labels["feature"] for row in feature_rows if row.labels["enhancement"] in enhance.METHODS]
    return "".join(initial for initial, name in fusion.INITIALS.items() if name in names)


def fuse_features(feature_rows: list[Row], rule: str, initials: str, **options: Any) -> Row:
    """Return the row that fuses those of one condition's rows whose features have these `initials`."""
    rows_by_feature = {row.labels["feature"]: row for row in feature_rows}
    parts = [rows_by_feature[fusion.INITIALS[initial]] for initial in initials]
    return grid.fuse_rows(parts, rule, fused=initials, **options)


def _build_fusion_rows(feature_rows: list[Row]) -> list[Row]:
    """Return the decision fusions of each set of table 3.2, and the score fusions of all the features."""
    all_initials = get_initials(feature_rows)
    candidates = dict.fromkeys((all_initials, *fusion.FEATURE_SETS))
    feature_sets = [initials for initials in candidates if len(initials) > 1 and set(initials) <= set(all_initials)]
    rows = [fuse_features(feature_rows, rule, initials) for initials in feature_sets for rule in fusion.DECISION_RULES]
    rows += [
        fuse_features(feature_rows, rule, initials) for initials in feature_sets[:1] for rule in fusion.SCORE_RULES
    ]
    return rows


def build_rows(setup: Setup) -> list[Row]:
    """Return every feature, enhancement and fusion, and then the added systems, on every codec and trial."""
    settings = setup.settings
    protocol = setup.build_protocol()
    labels = {"study": "thesis", "corpus": setup.corpus.name}
    rows = []
    for feature_rows in grid.group_rows(build_thesis_grid(settings, protocol, None, **labels), across="feature"):
        rows += feature_rows + _build_fusion_rows(feature_rows)
    added_systems = builtin_systems.list_added_systems(settings, excluded_names=("gmm-ubm",))
    return rows + build_thesis_grid(settings, protocol, added_systems, **labels)
