"""Study `mismatch`: Polacky, Pocta and Jarina's, with every enrolment codec against every test codec (notebook 09)."""

from dataclasses import replace
from functools import partial

import pandas as pd

from spklib.channels import CLEAN, Channel
from spklib.corpus import Speaker
from spklib.engine import grid, quality
from spklib.engine.bootstrap import BootstrapSample
from spklib.engine.estimates import build_estimate
from spklib.engine.rows import Row
from spklib.engine.speech import Speech
from spklib.errors import UnavailableError
from spklib.studies import builtin_systems, protocols
from spklib.studies.settings import Settings
from spklib.studies.setup import Setup
from spklib.systems import GmmUbm

_FREE_CODECS = ("g711u", "g729", "amr_5k9", "amr_7k95", "amr_12k2")
_EVS_CODECS = ("evs_5k9", "evs_8k", "evs_13k2")
PAPER_CODECS = (*_FREE_CODECS, *_EVS_CODECS)
VARIANTS = ("default", "leak-equal-speech", "as-printed")


def _reject_evs() -> str:
    raise UnavailableError("EVS was not asked for")


def _build_channel(settings: Settings, channel: Channel) -> Channel:
    """Return `channel`, made unavailable if it is EVS and that was not requested.

    By default EVS runs wherever it is installed, except on the demo, whose outputs must be the same everywhere.
    """
    is_requested = settings.evs
    if is_requested is None:
        is_requested = not settings.is_demo or channel.last_codec in settings.codecs
    if channel.name in _EVS_CODECS and not is_requested:
        return Channel(replace(channel.last_codec, version=_reject_evs))
    return channel


def list_codec_channels(settings: Settings) -> list[Channel]:
    """Return the run's codecs, or else the paper's with both laws of G.711."""
    codecs = settings.select_codecs((PAPER_CODECS[0], "g711a", *PAPER_CODECS[1:]))
    return [_build_channel(settings, Channel(codec)) for codec in codecs]


def list_ubm_channels(settings: Settings, variant: str) -> dict[int, Channel]:
    """Return the channel through which each utterance number enters the UBM again, if it runs on this machine.

    EVS enters only the variant "as-printed", so that no other row depends on it.
    """
    names = PAPER_CODECS if variant == "as-printed" else _FREE_CODECS
    channels = [_build_channel(settings, Channel(name)) for name in names]
    return {number: channel for number, channel in enumerate(channels, start=1) if channel.is_available}


def build_background(setup: Setup, variant: str = "default") -> tuple[Speech, ...]:
    """Return the UBM's speech. Only the default variant keeps the enrolled speakers out of it (erratum 8)."""
    channels = list_ubm_channels(setup.settings, variant)

    def build_speech(speakers: tuple[Speaker, ...]) -> tuple[Speech, ...]:
        clean_speech = protocols.select_utterances(speakers)
        return *clean_speech, *(clean_speech[number - 1].transmit(channel) for number, channel in channels.items())

    background = build_speech(setup.mismatch_split.background)
    return background if variant == "default" else background + build_speech(setup.mismatch_split.enrolled)


def build_system(setup: Setup, variant: str = "default") -> GmmUbm:
    """Return the paper's system, to be fitted on that variant's background."""
    return builtin_systems.build_gmm_ubm(
        setup.settings,
        feature="mfcc",
        front=replace(setup.settings.front, frame=128, hop=64, derivatives=0),
        mixtures=setup.settings.mismatch_mixtures,
        k_means_iterations=100,
        adaptation="all",
        relevance=10.0,
        size_reference=build_background(setup) if variant == "leak-equal-speech" else (),
    )


def build_rows(setup: Setup) -> list[Row]:
    """Return every pair of channels for the default UBM, and clean and matched enrolment for the two others."""
    channels = [CLEAN, *list_codec_channels(setup.settings)]
    rows = []
    for variant in VARIANTS:
        build_grid = partial(
            grid.build_grid,
            protocols.build_mismatch_protocol(setup.mismatch_split.enrolled, build_background(setup, variant)),
            systems=[build_system(setup, variant)],
            study="mismatch",
            corpus=setup.corpus.name,
            variant=variant,
        )
        for channel in channels:
            is_crossed = variant == "default" or channel.is_clean
            rows += build_grid(enrolment_channels=[channel], test_channels=channels if is_crossed else [channel])
    return rows


def measure_quality(setup: Setup) -> pd.DataFrame:
    """Return each codec's STOI and spectral distortion in dB on utterance 1, as Estimates paired with the study's."""
    [clean_speech] = protocols.select_utterances(setup.mismatch_split.enrolled, [1])
    channels = [channel for channel in list_codec_channels(setup.settings) if channel.is_available]
    coded_speech = {channel.name: clean_speech.transmit(channel) for channel in channels}
    quality.measure_distortion.prefetch([(speech,) for speech in coded_speech.values()], "mismatch: quality")
    speaker_ids = [recording.speaker for recording in clean_speech.recordings]
    sample = BootstrapSample.from_speakers(setup.corpus.name, speaker_ids, setup.settings.seed)
    speaker_weights = sample.draw_speaker_counts(setup.settings.seed) / sample.speaker_count
    columns = ["stoi", "distortion_db"]
    estimates_by_codec = {
        codec_name: [
            build_estimate(measure, values.mean(), speaker_weights @ values, [sample])
            for measure, values in zip(columns, quality.measure_distortion(speech).T)
        ]
        for codec_name, speech in coded_speech.items()
    }
    return pd.DataFrame.from_dict(estimates_by_codec, "index", columns=columns)
