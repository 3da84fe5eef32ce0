"""Segment long recordings into utterances at their pauses, for speakers with too few recordings (data/README.md)."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from spklib import audio, features
from spklib._utils import parallel
from spklib.corpus import UTTERANCE_COUNT, Corpus, Recording, Speaker
from spklib.engine import cache
from spklib.errors import InputError

_FRAMES_PER_SECOND = audio.RATE / features.THESIS.hop
_MIN_RECORDING_FRAME_COUNT = 800  # A shorter recording is not segmented.
_TARGET_SPEECH_FRAME_COUNT = 300  # In a segment.
_MIN_SPEECH_FRAME_COUNT = 150  # In a segment, where the target would give too few segments.
_PAUSE_FRAME_COUNT = 20  # The length of the pause that a boundary seeks, and of a segment's padding at each end.
_BOUNDARY_TOLERANCE = 0.3  # How far a boundary may move from an equal division, as a fraction of a segment's speech.
_SENTENCE_LAYOUTS = ("synthetic", "TIMIT", "Common Voice", "VCTK")  # Each of their files is one sentence.


def _find_speech_frames(levels_db: np.ndarray) -> np.ndarray:
    """Return the indices of the frames above a threshold: 6 dB over the noise floor, but 10 to 35 dB under the peak."""
    noise_floor_db, peak_db = np.percentile(levels_db, [5, 99])
    return np.flatnonzero(levels_db >= np.clip(noise_floor_db + 6, peak_db - 35, peak_db - 10))


def _find_boundaries(levels_db: np.ndarray, speech_frames: np.ndarray, segment_count: int) -> list[int]:
    """Return the frame of lowest smoothed power near each point that divides the speech into equal segments."""
    smoothed_power = ndimage.convolve1d(10 ** (levels_db.astype(float) / 10), np.hanning(_PAUSE_FRAME_COUNT + 1))
    boundaries = []
    for index in range(1, segment_count):
        search_start = speech_frames[int((index - _BOUNDARY_TOLERANCE) * len(speech_frames) / segment_count)]
        search_end = speech_frames[int((index + _BOUNDARY_TOLERANCE) * len(speech_frames) / segment_count)]
        boundaries.append(search_start + int(smoothed_power[search_start:search_end].argmin()))
    return boundaries


def find_segment_spans(x: np.ndarray, min_count: int) -> list[tuple[float, float]]:
    """Divide a recording at its pauses into segments with about 3 s of speech each.

    Parameters
    ----------
    x : ndarray, shape (sample_count,)
        Samples at 8 kHz.
    min_count : int
        The number of segments to reach by shortening them, to no less than about 1.5 s of speech each.

    Returns
    -------
    list of (float, float)
        The start and end of each segment in seconds, in order and without overlap. The list is empty if `x` lasts
        less than 8 s, or has too little speech for two segments.
    """
    levels_db = features.compute_levels_db(x)
    speech_frames = _find_speech_frames(levels_db)
    target_count = round(len(speech_frames) / _TARGET_SPEECH_FRAME_COUNT)
    max_count = len(speech_frames) // _MIN_SPEECH_FRAME_COUNT
    segment_count = max(target_count, min(min_count, max_count))
    if len(levels_db) < _MIN_RECORDING_FRAME_COUNT or segment_count < 2:
        return []
    boundaries = _find_boundaries(levels_db, speech_frames, segment_count)
    speech_frames_by_segment = np.split(speech_frames, np.searchsorted(speech_frames, boundaries))
    spans = []
    for start, end, frames in zip([0, *boundaries], [*boundaries, len(levels_db)], speech_frames_by_segment):
        start_s = max(start, frames[0] - _PAUSE_FRAME_COUNT) / _FRAMES_PER_SECOND
        end_s = min(end, frames[-1] + _PAUSE_FRAME_COUNT) / _FRAMES_PER_SECOND
        spans.append((float(start_s), float(end_s)))
    return spans


@cache.cached
def _find_spans(recording: Recording, min_count: int) -> list[tuple[float, float]]:
    return find_segment_spans(recording.load(), min_count)


def _segment_recording(recording: Recording, min_count: int) -> Sequence[Recording]:
    """Return the segments of `recording`, which form one session, or `recording` alone if it cannot be segmented."""
    if recording.span:
        return [recording]
    try:
        spans = _find_spans(recording, min_count)
    except InputError:  # Screening reports an unreadable recording later, with the corpus's other errors.
        return [recording]
    session = recording.session or recording.name
    segments = [
        replace(recording, name=f"{recording.name}#{number:04}", session=session, span=span)
        for number, span in enumerate(spans, start=1)
    ]
    return segments or [recording]


def _segment_speaker(speaker: Speaker) -> Speaker:
    if len(speaker.recordings) >= UTTERANCE_COUNT:
        return speaker
    # With five segments from each recording, one session can enrol and another can be tested.
    min_count = max(UTTERANCE_COUNT // 2, math.ceil(UTTERANCE_COUNT / len(speaker.recordings)))
    segments = (segment for recording in speaker.recordings for segment in _segment_recording(recording, min_count))
    return replace(speaker, recordings=tuple(segments))


def segment_corpus(corpus: Corpus) -> Corpus:
    """Return `corpus` with segments in place of the long recordings of each speaker who has fewer than ten."""
    if corpus.layout in _SENTENCE_LAYOUTS:
        return corpus
    with cache.open_scope():
        return replace(corpus, speakers=tuple(parallel.parallel_map(_segment_speaker, corpus.speakers)))
