"""Study `stress`: noise, packet loss, the telephone band, tandem coding, and every other codec (notebook 11)."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from spklib import channels, codecs, features
from spklib.channels import CLEAN, TELEPHONE_BAND, Channel
from spklib.corpus import Speaker
from spklib.dsp.frames import at_rate
from spklib.engine import grid
from spklib.engine.rows import Row
from spklib.errors import UnavailableError
from spklib.studies import builtin_systems
from spklib.studies.setup import Setup
from spklib.systems import neural

SYSTEM_FILTERS = {
    "unenhanced": {"variant": "unenhanced"},
    "thesis": {"variant": "thesis-best"},
    "robust": {"system": "robust"},
    "neural": {"system": "neural"},
}
NOISY_CODEC = "amr_12k2"  # background noise is typical of mobile calls
SNRS_DB = (20, 10, 0)
LOSSES_PCT = (1, 5, 10)
BURST_MS = 120
TANDEMS = (("amr_12k2", "g729"), ("g729", "g729"))
_MAX_BABBLE_TALKER_COUNT = 8
_MAX_BABBLE_SAMPLE_COUNT = 80_000  # of each utterance


def build_babble(speakers: Sequence[Speaker]) -> channels.Noise:
    """Return the babble of up to eight of `speakers`, each saying their first five utterances."""
    talkers = speakers[:: -(-len(speakers) // _MAX_BABBLE_TALKER_COUNT)]
    utterances = [
        [recording.load()[:_MAX_BABBLE_SAMPLE_COUNT] for recording in talker.recordings[:5]] for talker in talkers
    ]
    return channels.babble(list(map(np.concatenate, utterances)))


def _list_narrowband_channels(setup: Setup) -> list[Channel]:
    settings = setup.settings
    narrowband_names = [name for name, codec in codecs.REGISTRY.items() if codec.rate == 8000]
    all_codecs = settings.select_codecs(name for name in narrowband_names if not name.startswith(("evs", "g711a")))
    test_channels = [CLEAN, *map(Channel, all_codecs), Channel(NOISY_CODEC), *(Channel(*pair) for pair in TANDEMS)]
    test_channels += [Channel(band=TELEPHONE_BAND), *(Channel(codec, band=TELEPHONE_BAND) for codec in settings.codecs)]
    for noise, snr_db in product((channels.WHITE, build_babble(setup.split.background)), SNRS_DB):
        test_channels.append(Channel(NOISY_CODEC, noise=noise, snr_db=snr_db, seed=settings.seed))
    concealing_codecs = [codec for codec in settings.codecs if codec.conceals]
    for codec, burst_ms, loss_pct in product(concealing_codecs, (None, BURST_MS), LOSSES_PCT):
        test_channels.append(Channel(codec, loss_pct=loss_pct, burst_ms=burst_ms, seed=settings.seed))
    return list(dict.fromkeys(test_channels))


def _select_best_enhancement(channel: Channel) -> str:
    if not channel.codecs:
        return "none"
    return "mccree+affine" if channel.last_codec.envelope else "affine"


def _restrict_affine_to_last_codec(row: Row) -> Row:
    """Fit the transform on one utterance through the last codec: a receiver knows nothing else of the channel."""
    tests = []
    for test in row.trials.tests:
        pairs = tuple(replace(pair, channel=Channel(test.channel.last_codec)) for pair in test.affine_pairs[:1])
        tests.append(replace(test, affine_pairs=pairs))
    return replace(row, trials=replace(row.trials, tests=tuple(tests)))


def _build_builtin_rows(setup: Setup, test_channels: list[Channel], trial_numbers: Sequence[int]) -> list[Row]:
    """Return the four systems of SYSTEM_FILTERS, at the sample rate of `test_channels`."""
    settings = setup.settings
    rate = test_channels[0].rate
    gmm_ubm = builtin_systems.build_gmm_ubm(settings, feature="mfcc", front=at_rate(settings.front, rate))
    robust = builtin_systems.build_robust(settings, calibrated=False)
    neural_system = builtin_systems.build_neural(settings)
    require_neural = partial(builtin_systems.require_neural_requested, settings)
    if rate != 8000:
        robust = replace(robust, channels=(Channel("g722"),), rate=rate)
        neural_system = neural.load_pretrained(rate)
        require_neural = partial(builtin_systems.require_encoder_requested, settings)

    build_grid = partial(grid.build_grid, setup.build_protocol(trial_numbers), study="stress", corpus=setup.corpus.name)
    rows = build_grid(systems=[gmm_ubm], test_channels=test_channels, variant="unenhanced")
    for channel in test_channels:
        enhancements = settings.resolve_enhancements([_select_best_enhancement(channel)])
        best_rows = build_grid(
            systems=[gmm_ubm], enhancements=enhancements, test_channels=[channel], variant="thesis-best"
        )
        rows += map(_restrict_affine_to_last_codec, best_rows)
    rows += build_grid(systems=[robust], test_channels=test_channels)
    return rows + grid.add_requirement(build_grid(systems=[neural_system], test_channels=test_channels), require_neural)


def _build_custom_rows(setup: Setup, test_channels: list[Channel]) -> list[Row]:
    """Return each added feature and system without enhancement, and each added enhancement with MFCC."""
    settings = setup.settings
    protocol = setup.build_protocol(settings.stress_trials)
    build_grid = partial(grid.build_grid, protocol, study="stress", corpus=setup.corpus.name)
    gmm_ubm = builtin_systems.build_gmm_ubm(settings)
    added_systems = builtin_systems.list_added_systems(settings, excluded_names=("gmm-ubm", "robust", "neural"))
    rows = build_grid(systems=[gmm_ubm], features=settings.custom_features, test_channels=test_channels)
    rows += build_grid(systems=added_systems, features=settings.features, test_channels=test_channels)
    return rows + build_grid(
        systems=[gmm_ubm],
        features=[features.get_feature("mfcc")],
        enhancements=settings.custom_enhancements,
        test_channels=[channel for channel in test_channels if not channel.is_clean],
    )


def _require_wideband(setup: Setup) -> None:
    if setup.settings.rate == 8000:
        raise UnavailableError("rate is 8000")
    setup.wideband.require_wideband()


def build_rows(setup: Setup) -> list[Row]:
    """Return four systems through every channel, and whatever the user added through the narrowband channels."""
    narrowband_channels = _list_narrowband_channels(setup)
    wideband_codecs = [codec for codec in codecs.REGISTRY.values() if codec.rate == 16000]
    wideband_channels = [Channel(rate=16000), *map(Channel, wideband_codecs)]
    rows = _build_builtin_rows(setup, narrowband_channels, setup.settings.stress_trials)
    wideband_rows = _build_builtin_rows(setup.wideband, wideband_channels, setup.settings.stress_trials)
    rows += grid.add_requirement(wideband_rows, partial(_require_wideband, setup))
    return rows + _build_custom_rows(setup, narrowband_channels)
