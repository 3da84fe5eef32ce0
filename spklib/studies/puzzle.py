"""Study `puzzle`: a search for what made enrolment through G.729 and AMR so poor in the mismatch paper (notebook 14).

Each row is the mean over the paper's ten tests of each speaker.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from spklib import codecs
from spklib.channels import Channel
from spklib.codecs import Codec, modifiers
from spklib.engine import grid
from spklib.engine.rows import Row
from spklib.studies import mismatch, protocols
from spklib.studies.setup import Setup

SUSPECT_CODECS = ("g729", "amr_5k9")
TEST_CODECS = ("g711u", *SUSPECT_CODECS)
ENROLMENT_CODECS = ("clean", *TEST_CODECS)
_ALTERED_CODECS = (*SUSPECT_CODECS, "amr_7k95", "amr_12k2")
_ALL_FRAMES_DB = 1000.0  # a selection range that even digital silence lies within


@dataclass(frozen=True)
class Candidate:
    """One departure from our reading of the paper.

    `alter_codec` changes G.729 and AMR wherever they are used, or only in the enrolment. `enrolment_count` is how many
    of the five utterances are enrolled through them.
    """

    title: str
    alter_codec: Callable[[Codec], Codec] | None = None
    is_enrolment_only: bool = False
    keeps_nonspeech: bool = False
    adaptation: str = "all"
    enrolment_count: int = 5


_with_dtx = partial(Candidate, alter_codec=modifiers.enable_dtx)
_with_low_level = partial(Candidate, alter_codec=partial(modifiers.apply_input_gain, gain_db=-20))
_with_high_level = partial(Candidate, alter_codec=partial(modifiers.apply_input_gain, gain_db=20))
CANDIDATES = {
    "default": Candidate("Our reading"),
    "pauses-kept": Candidate("Pauses kept", keeps_nonspeech=True),
    "suppressed": _with_dtx("Silence suppressed"),
    "suppressed-pauses-kept": _with_dtx("Silence suppressed, pauses kept", keeps_nonspeech=True),
    "suppressed-means": _with_dtx(
        "Suppressed, pauses kept, only means adapted", keeps_nonspeech=True, adaptation="means"
    ),
    "suppressed-enrolment": _with_dtx(
        "Suppressed in enrolment only, pauses kept", keeps_nonspeech=True, is_enrolment_only=True
    ),
    "two-utterances": Candidate("Two utterances enrolled, not five", enrolment_count=2),
    "one-utterance": Candidate("One utterance enrolled", enrolment_count=1),
    "quiet": _with_low_level("20 dB quieter"),
    "quiet-enrolment": _with_low_level("20 dB quieter, in enrolment only", is_enrolment_only=True),
    "loud": _with_high_level("20 dB louder, and clipped"),
    "loud-enrolment": _with_high_level("20 dB louder, in enrolment only", is_enrolment_only=True),
}


def _build_candidate_rows(setup: Setup, variant: str, candidate: Candidate) -> list[Row]:
    system = replace(mismatch.build_system(setup), adaptation=candidate.adaptation)
    if candidate.keeps_nonspeech:
        system = replace(system, front=replace(system.front, energy_db=_ALL_FRAMES_DB))
    enrolment_overrides = {}
    if candidate.alter_codec:
        enrolment_overrides = {name: Channel(candidate.alter_codec(codecs.get_codec(name))) for name in _ALTERED_CODECS}
    overrides = {} if candidate.is_enrolment_only else enrolment_overrides
    background = tuple(
        speech.transmit(overrides.get(speech.channel.name, speech.channel))
        for speech in mismatch.build_background(setup)
    )
    rows = []
    for codec_name in ENROLMENT_CODECS:
        enrolment_count = candidate.enrolment_count if codec_name in SUSPECT_CODECS else 5
        rows += grid.build_grid(
            protocols.build_mismatch_protocol(
                setup.mismatch_split.enrolled, background, enrolment_count=enrolment_count
            ),
            systems=[system],
            enrolment_channels=[enrolment_overrides.get(codec_name, Channel(codec_name))],
            test_channels=[overrides.get(name, Channel(name)) for name in TEST_CODECS],
            study="puzzle",
            corpus=setup.corpus.name,
            variant=variant,
        )
    return [replace(row, measure_names=("isr_pct",)) for row in grid.average_trials(rows)]


def build_rows(setup: Setup) -> list[Row]:
    """Return every candidate, in those of the paper's conditions that need no EVS and only one rate of AMR."""
    return [
        row for variant, candidate in CANDIDATES.items() for row in _build_candidate_rows(setup, variant, candidate)
    ]
