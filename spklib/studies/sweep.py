"""Study `sweep`: the thesis's preliminary experiments (table 4.1)."""

from spklib import gmm
from spklib.engine.rows import Row
from spklib.engine.system import System
from spklib.studies import builtin_systems, thesis
from spklib.studies.settings import Settings
from spklib.studies.setup import Setup

TRIAL = 10  # the only one that the thesis uses here (erratum 6)


def list_systems(settings: Settings) -> list[System]:
    """Return the GMM-UBM at every model size, with both kinds of adaptation."""
    return [
        builtin_systems.build_gmm_ubm(settings, mixtures=mixtures, adaptation=adaptation)
        for mixtures in settings.sweep_mixtures
        for adaptation in gmm.ADAPTATIONS
    ]


def build_rows(setup: Setup) -> list[Row]:
    """Return the thesis's grid for every model size and adaptation."""
    protocol = setup.build_protocol([TRIAL])
    systems = list_systems(setup.settings)
    return thesis.build_thesis_grid(setup.settings, protocol, systems, study="sweep", corpus=setup.corpus.name)
