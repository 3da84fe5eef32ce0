"""Measure how far coded speech lies from the original, whoever is speaking (notebook 09)."""

import numpy as np

from spklib import audio, features
from spklib.dsp import lp
from spklib.engine import cache
from spklib.engine.speech import Speech

_MIN_STOI_FRAME_COUNT = 60  # STOI needs 0.4 s of speech, so a shorter recording is repeated


@cache.cached
def measure_distortion(speech: Speech) -> np.ndarray:
    """Return each recording's STOI, and the mean distance in dB between its LP envelopes: (recording_count, 2)."""
    from pystoi import stoi  # imports scipy.signal, which is slow

    values = []
    for clean, coded in zip(speech.transmit().signals(), speech.signals()):
        speech_mask = features.is_speech(features.compute_levels_db(clean))
        clean_filters = features.compute_lp_filters(clean)[speech_mask]
        coded_filters = features.compute_lp_filters(coded)[speech_mask]
        repeat_count = -(-_MIN_STOI_FRAME_COUNT // speech_mask.sum())
        intelligibility = stoi(np.tile(clean, repeat_count), np.tile(coded, repeat_count), audio.RATE)
        values.append((intelligibility, lp.compute_spectral_distance_db(clean_filters, coded_filters).mean()))
    return np.array(values)
