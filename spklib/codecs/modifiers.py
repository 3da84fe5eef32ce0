"""Derive codecs with DTX or another input level from the built-in ones (notebook 14)."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from spklib import audio
from spklib.codecs import amr, g729
from spklib.codecs.base import Codec
from spklib.errors import InputError

_DTX_ROUNDTRIPS: dict[Codec, Callable[[np.ndarray, np.ndarray], tuple[bytes, np.ndarray]]] = {
    g729.CODEC: g729.roundtrip_with_dtx,
    **{codec: partial(amr.roundtrip_with_dtx, mode) for mode, codec in enumerate(amr.CODECS)},
}


def enable_dtx(codec: Codec) -> Codec:
    """Return `codec` with discontinuous transmission (DTX), which replaces non-speech frames by comfort noise.

    The result has no `envelope`, and conceals no losses. Raises InputError unless `codec` is G.729 or AMR-NB.
    """
    if codec not in _DTX_ROUNDTRIPS:
        raise InputError(f"DTX requires the built-in g729 or an AMR-NB rate, got codec={codec.name}")
    return replace(codec, roundtrip=_DTX_ROUNDTRIPS[codec], envelope=None, conceals=False)


def _roundtrip_with_gain(codec: Codec, gain_db: float, pcm: np.ndarray, lost: np.ndarray) -> tuple[bytes, np.ndarray]:
    return codec.roundtrip(audio.to_pcm(audio.from_pcm(pcm) * 10 ** (gain_db / 20)), lost)


def apply_input_gain(codec: Codec, gain_db: float) -> Codec:
    """Return a codec that amplifies its input by `gain_db`, clips it to 16 bits, and then applies `codec`."""
    return replace(codec, roundtrip=partial(_roundtrip_with_gain, codec, gain_db))
