"""Validate every recording before the long work starts, and report all errors at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.fft

from spklib import audio, features
from spklib._utils import parallel
from spklib.corpus import Recording
from spklib.dsp import fingerprint
from spklib.engine import cache
from spklib.engine.speech import Batch
from spklib.errors import InputError


@dataclass(frozen=True)
class RecordingSummary:
    """A usable recording's duration, its level in each frame, and the fingerprint of its audio."""

    duration_s: float
    levels_db: np.ndarray
    fingerprint: np.ndarray


def load_and_validate(recording: Recording, rate: int = audio.RATE) -> tuple[np.ndarray, str]:
    """Return the samples of `recording` at `rate` Hz, and an error message, which is empty if it is usable."""
    try:
        samples = recording.load(rate)
    except InputError as error:
        return np.zeros(0), str(error)
    reason = audio.describe_unusable_audio(samples, rate)
    return samples, f"{recording}: {reason}" if reason else ""


def _summarise_recording(recording: Recording) -> RecordingSummary | None:
    samples, error_message = load_and_validate(recording)
    if error_message:
        return None
    duration_s = len(samples) / audio.RATE
    return RecordingSummary(duration_s, features.compute_levels_db(samples), fingerprint.compute_fingerprint(samples))


@cache.cached
def _summarise_batch(batch: Batch) -> list[RecordingSummary | None]:
    return parallel.parallel_map(_summarise_recording, batch)


def screen_recordings(recordings: Sequence[Recording]) -> tuple[dict[Recording, RecordingSummary], list[str]]:
    """Return the summary of each usable recording, and an error message for each unusable or duplicate one."""
    recordings = tuple(dict.fromkeys(recordings))
    summaries = {}
    error_messages = []
    for recording, cached_summary in zip(recordings, _summarise_batch(recordings)):
        # A faulty recording is read again: its message names the file, and the cache is keyed by content.
        summary = cached_summary or _summarise_recording(recording)
        if summary:
            summaries[recording] = summary
        else:
            error_messages.append(load_and_validate(recording)[1])

    readable_recordings = list(summaries)
    original_indices = fingerprint.find_originals([summary.fingerprint for summary in summaries.values()])
    for recording, original_index in zip(readable_recordings, original_indices):
        original = readable_recordings[original_index]
        if original is not recording:
            error_messages.append(f"{recording}: the same recording as {original}; remove one")
            del summaries[recording]
    return summaries, error_messages


def _compute_high_band_ratio(recording: Recording) -> float:
    """Return the ratio of the power above 5 kHz to all power, in the first four seconds of `recording`."""
    samples, error_message = load_and_validate(recording, 16000)
    if error_message:
        raise InputError(error_message)
    power = np.abs(scipy.fft.rfft(samples, 2**16)) ** 2
    return power[len(power) * 5 // 8 :].sum() / (power.sum() or 1)


@cache.cached
def is_wideband(batch: Batch) -> bool:
    """Return whether all of `batch` has 16 kHz or more, and most has power above 5 kHz, unlike upsampled speech."""
    try:
        _compute_high_band_ratio(batch[0])  # A narrowband corpus fails here, before the rest is read.
        return bool(np.median(parallel.parallel_map(_compute_high_band_ratio, batch)) > 1e-5)
    except InputError:
        return False
