"""Study `neural`: enrol on one chapter of an audiobook, and test another through a telephone channel (notebook 12)."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from spklib.channels import CLEAN, TELEPHONE_BAND, Channel
from spklib.corpus import Speaker, readers
from spklib.engine import grid
from spklib.engine.rows import Row
from spklib.errors import UnavailableError
from spklib.studies import builtin_systems, protocols, stress
from spklib.studies.settings import SYSTEM_NAMES
from spklib.studies.setup import Setup, exclude_speakers
from spklib.systems import Neural, neural, sherpa

UNSEEN_CODECS = ("gsm", "g726_16k", "opus_8k")  # the adapter and `robust` were not trained on these
BAND_LIMITED_CHANNEL = Channel("g729", band=TELEPHONE_BAND)
SEEN_CHANNELS = ("g729", "amr_4k75", stress.NOISY_CODEC, BAND_LIMITED_CHANNEL.name)  # by their `test_codec`
CHANNEL_TITLES = dict(zip(SEEN_CHANNELS, ("G.729", "AMR 4.75", "Babble, AMR 12.2", "300–3400 Hz, G.729")))
SYSTEM_FILTERS = {
    "thesis": {"system": "gmm-ubm"},
    "robust": {"system": "robust"},
    "sherpa-onnx": {"system": "sherpa-onnx"},
    "neural": {"system": "neural", "variant": "default"},
}


def build_seen_channels(babble_speakers: Sequence[Speaker], seed: int = 0) -> list[Channel]:
    """Return the four channels of SEEN_CHANNELS, one of them with the babble of these speakers."""
    noisy_channel = Channel(stress.NOISY_CODEC, noise=stress.build_babble(babble_speakers), snr_db=10, seed=seed)
    return [Channel("g729"), Channel("amr_4k75"), noisy_channel, BAND_LIMITED_CHANNEL]


def build_ablations() -> dict[str, Neural]:
    """Return the variants that lead up to `neural`, each with one more of its steps."""
    system = neural.load_pretrained()
    return {"encoder": Neural(), "adapter": Neural(system.adapter), "channels": replace(system, wccn=None)}


def _require_wideband_readers(setup: Setup) -> None:
    if setup.readers_corpus and setup.readers_corpus.is_synthetic:
        raise UnavailableError("the readers have no 16 kHz speech")


def build_rows(setup: Setup) -> list[Row]:
    """Return four systems and the added ones; the steps of `neural`; and the thesis's compensations on the encoder."""
    settings = setup.settings
    corpus = setup.readers_corpus
    test_readers = setup.readers or setup.split.enrolled  # the latter only give rows that are not run their shape
    other_readers = exclude_speakers(readers.select_subset(corpus, "test"), setup.readers) if corpus else []
    seen_channels = build_seen_channels(other_readers or setup.split.background, settings.seed)
    all_channels = [CLEAN, *seen_channels, *map(Channel, UNSEEN_CODECS)]
    build_grid = partial(
        grid.build_grid,
        protocols.build_chapter_protocol(test_readers, setup.background),
        features=settings.features,
        test_channels=all_channels,
        study="neural",
        corpus=corpus.name if corpus else "none",
    )
    require_encoder = partial(builtin_systems.require_encoder_requested, settings)
    require_neural = partial(builtin_systems.require_neural_requested, settings)

    gmm_ubm = builtin_systems.build_gmm_ubm(settings, feature="mfcc")
    rows = build_grid(systems=[gmm_ubm], enhancements=settings.resolve_enhancements(["affine"]))
    rows += build_grid(systems=[builtin_systems.build_robust(settings)])
    rows += grid.add_requirement(build_grid(systems=[sherpa.SYSTEM]), require_encoder)
    rows += grid.add_requirement(build_grid(systems=[builtin_systems.build_neural(settings)]), require_neural)
    rows += build_grid(systems=builtin_systems.list_added_systems(settings, excluded_names=SYSTEM_NAMES))

    encoder_rows = []
    for variant, ablation in build_ablations().items():
        encoder_rows += build_grid(systems=[ablation], test_channels=[CLEAN, *seen_channels], variant=variant)
    enhancements = settings.resolve_enhancements(["mccree", "affine"])
    encoder_rows += build_grid(
        systems=[Neural()], enhancements=enhancements, test_channels=seen_channels, variant="encoder"
    )
    wideband_rows = build_grid(systems=[Neural(rate=16000)], test_channels=[Channel(rate=16000)], variant="encoder")
    encoder_rows += grid.add_requirement(wideband_rows, partial(_require_wideband_readers, setup))
    rows += grid.add_requirement(encoder_rows, require_encoder)
    return grid.add_requirement(rows, setup.require_readers_corpus)
