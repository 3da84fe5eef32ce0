"""Recordings as a system receives them: after a channel and an enhancement, and reduced by a feature extractor."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import batched, groupby
from typing import Any

import numpy as np

from spklib import audio, enhance
from spklib._utils import parallel
from spklib.channels import CLEAN, Channel
from spklib.codecs.base import Call, EncoderDecoder
from spklib.corpus import Recording, Speaker
from spklib.dsp import reverberation
from spklib.engine import cache, memo
from spklib.enhance import Enhancement
from spklib.errors import InputError, UnavailableError

FeatureExtractor = Callable[[np.ndarray], Any]  # a hashable function of one recording's samples
Batch = tuple[Recording, ...]  # recordings whose features are cached together, such as every speaker's first utterance
_RECORDINGS_PER_TASK = 8  # one task decodes these once, and sends them through all their channels


@contextmanager
def _add_recording_to_errors(recording: Recording) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{recording}: {error}") from error
    except Exception as error:
        error.add_note(f"The recording was {recording}.")
        raise


@cache.cached_by_item
def _transmit(channel: Channel, recordings: Sequence[Recording]) -> Iterator[tuple[np.ndarray, bytes, np.ndarray]]:
    """Yield each recording's decoded int16 samples, its bitstream, and the flags of its lost frames."""
    bitstreams = [b""] * len(recordings)
    # One encoding serves every loss rate.
    if channel.loss_pct and isinstance(channel.last_codec.roundtrip, EncoderDecoder):
        bitstreams = [bitstream for _, bitstream, _ in _transmit(channel.lossless, recordings)]
    for recording, bitstream in zip(recordings, bitstreams):
        samples = memo.memoise((recording, channel.rate), partial(recording.load, channel.rate))
        with _add_recording_to_errors(recording):
            call = channel(samples, bitstream)
        yield audio.to_pcm(call.audio), bytes(call.bitstream), call.lost


def _transmit_through_channels(channels: Sequence[Channel], recordings: Sequence[Recording]) -> None:
    with cache.open_scope(), memo.open_scope():
        for channel in channels:
            _transmit(channel, recordings)


def _receive_signals(batch: Batch, channel: Channel, enhancement: Enhancement) -> Iterator[np.ndarray]:
    if channel.is_clean:
        calls = (Call(recording.load(channel.rate), b"", np.zeros(0, bool), channel.last_codec) for recording in batch)
    else:
        with memo.open_scope():  # an outer scope would keep every decoded file
            transmissions = _transmit(channel, batch)
        calls = (
            Call(audio.from_pcm(pcm), bitstream, lost, channel.last_codec) for pcm, bitstream, lost in transmissions
        )
    for recording, call in zip(batch, calls):
        with _add_recording_to_errors(recording):
            signal = enhancement(call)
        yield signal


@cache.cached
def _receive_custom_signals(batch: Batch, channel: Channel, enhancement: Enhancement) -> list[np.ndarray]:
    """Cache the signals where a user's unversioned function takes part. It runs once, and its output is the key."""
    return list(_receive_signals(batch, channel, enhancement))


@dataclass(frozen=True)
class Speech:
    """Recordings, and the processing that they get before a system receives them. It holds no samples.

    Attributes
    ----------
    batch : tuple of Recording
        All the recordings. `recordings` has those that are selected.
    channel, enhancement
        What they pass through, in this order.
    affine_pairs : tuple of Speech
        The speech on which a system fits its affine transform for this speech, if any.
    duration_s : float, optional
        Keeps the middle of each received signal, of this length. A shorter signal stays whole.
    augmentation_channel : Channel, optional
        A second channel that follows, through which a system sends speech that is already degraded.
    is_reverberated : bool
        Whether a simulated room follows.
    speaker_ids : frozenset of str, optional
        Selects the recordings of these speakers.
    output_rate : int, optional
        The sample rate to convert to at the end, in Hz, if it is not the channel's.
    """

    batch: Batch
    channel: Channel = CLEAN
    enhancement: Enhancement = enhance.get_enhancement("none")
    affine_pairs: tuple[Speech, ...] = ()
    duration_s: float | None = None
    augmentation_channel: Channel | None = None
    is_reverberated: bool = False
    speaker_ids: frozenset[str] | None = None
    output_rate: int | None = None

    @property
    def _route(self) -> tuple[Batch, Channel, Enhancement]:
        return self.batch, self.channel, self.enhancement

    @property
    def _is_route_versioned(self) -> bool:
        return cache.is_versioned((self.channel, self.enhancement))

    @property
    def _options(self) -> tuple:
        speaker_ids = None if self.speaker_ids is None else tuple(sorted(self.speaker_ids))
        processing = self.duration_s, self.augmentation_channel, self.is_reverberated, self.output_rate
        return self.affine_pairs, speaker_ids, *processing

    @cached_property
    def _hash(self) -> int:
        return hash((self._route, self._options))

    def __hash__(self) -> int:
        return self._hash  # a study looks each Speech up many times

    def __getstate__(self) -> dict:
        return {name: value for name, value in vars(self).items() if name != "_hash"}  # it differs between processes

    def __key__(self) -> tuple:
        route = self._route if self._is_route_versioned else _receive_custom_signals.get_result_keys(*self._route)
        return route, repr([recording.speaker for recording in self.batch]), self._options

    def _select_values[T](self, values: Iterable[T]) -> Iterator[T]:
        """Yield those of `values`, one for each recording of `batch`, whose speaker is selected."""
        for recording, value in zip(self.batch, values):
            if self.speaker_ids is None or recording.speaker in self.speaker_ids:
                yield value

    @property
    def recordings(self) -> list[Recording]:
        """The selected recordings, in the order of `signals`. Each one's `speaker` is its speaker's id."""
        return list(self._select_values(self.batch))

    @property
    def rate(self) -> int:
        """The sample rate of `signals`, in Hz."""
        return self.output_rate or self.channel.rate

    @property
    def whole_batch(self) -> Speech:
        """This speech without what leaves the signals unchanged, so that one extraction serves all its uses."""
        if self.affine_pairs or self.speaker_ids is not None:
            return replace(self, affine_pairs=(), speaker_ids=None)
        return self

    def require_available(self) -> None:
        """Raise UnavailableError if this speech cannot be computed on this machine."""
        if self.enhancement.needs_filter and self.channel.last_codec.envelope is None:
            raise UnavailableError(f"no transmitted filter is read from {self.channel.last_codec.name}")
        self.channel.require_available()

    def transmit(self, channel: Channel | None = None) -> Speech:
        """Return the same recordings through another channel, by default a clean one, and without enhancement."""
        return replace(
            self,
            channel=channel or Channel(rate=self.channel.rate),
            enhancement=enhance.get_enhancement("none"),
            affine_pairs=(),
            augmentation_channel=None,
            is_reverberated=False,
        )

    def augment(self, channels: Iterable[Channel]) -> list[Speech]:
        """Return this speech, followed by a copy through each of `channels`.

        A copy of degraded speech passes through both channels, since a system never has the clean recordings.
        """
        if self.channel.is_clean:
            return [self, *map(self.transmit, channels)]
        return [self, *(replace(self, augmentation_channel=channel) for channel in channels)]

    def select_speakers(self, speaker_ids: Collection[str]) -> Speech:
        """Return the speech of these speakers only."""
        return replace(self, speaker_ids=frozenset(speaker_ids))

    def resample(self, rate: int) -> Speech:
        """Return this speech at `rate` Hz. The conversion comes last, so it adds no bandwidth."""
        if rate == self.rate:
            return self
        return replace(self, output_rate=rate, affine_pairs=tuple(pair.resample(rate) for pair in self.affine_pairs))

    def signals(self) -> Iterator[np.ndarray]:
        """Yield each recording's samples: shape (sample_count,), float32 at `rate` Hz."""
        receive = _receive_signals if self._is_route_versioned else _receive_custom_signals
        for signal in self._select_values(receive(*self._route)):
            if self.duration_s is not None:
                sample_count = round(self.duration_s * self.channel.rate)
                start = max(0, (len(signal) - sample_count) // 2)
                signal = signal[start : start + sample_count]
            rate = self.channel.rate
            if self.augmentation_channel:
                signal = self.augmentation_channel(audio.resample(signal, rate, self.augmentation_channel.rate)).audio
                rate = self.augmentation_channel.rate
            if self.is_reverberated:
                signal = reverberation.simulate_room(signal, rate)
            if rate != self.rate:
                signal = audio.resample(signal, rate, self.rate).astype(np.float32)
            yield signal

    def extract(self, extractor: FeatureExtractor) -> list[Any]:
        """Return the result of `extractor` on each recording's samples, from the cache if it is there."""
        [results] = _extract_features(self.whole_batch, [extractor])
        return list(self._select_values(results))


def group_utterances(speakers: Sequence[Speaker]) -> dict[int, Speech]:
    """Return the speakers' clean recordings by utterance number, from 1. Each Speech has one of every speaker."""
    batches = zip(*(speaker.recordings for speaker in speakers))
    return {number: Speech(batch) for number, batch in enumerate(batches, start=1)}


@cache.cached_by_item
def _extract_features(speech: Speech, extractors: Sequence[FeatureExtractor]) -> Iterator[tuple]:
    results_by_recording = []
    for recording, signal in zip(speech.recordings, speech.signals()):
        with _add_recording_to_errors(recording):
            # Each extractor gets a copy, since a user's function may write into it.
            results_by_recording.append([extractor(signal.copy()) for extractor in extractors])
    return zip(*results_by_recording)


@dataclass(frozen=True)
class Analysis:
    """A deferred `speech.extract(extractor)`. Its cache key is that of the result, even for a user's extractor."""

    speech: Speech
    extractor: FeatureExtractor

    def __key__(self) -> tuple:
        return self.speech, _extract_features.get_result_keys(self.speech.whole_batch, [self.extractor])

    def load(self) -> list[Any]:
        """Return one result for each recording."""
        return self.speech.extract(self.extractor)


def prefetch_signals(speech_list: Iterable[Speech], label: str) -> None:
    """Run, in parallel, the channels and the users' enhancements whose results the cache lacks."""
    routes = dict.fromkeys(speech._route for speech in speech_list)
    transmissions = dict.fromkeys((channel, batch) for batch, channel, _ in routes if not channel.is_clean)
    channels_by_recording: dict[Recording, list[Channel]] = {}
    for channel, batch in _transmit.find_missing_calls(transmissions):
        for recording in batch:
            channels_by_recording.setdefault(recording, []).append(channel)
    tasks = [
        (channels, batch)
        for channels, recordings in groupby(channels_by_recording, channels_by_recording.__getitem__)
        for batch in batched(recordings, _RECORDINGS_PER_TASK, strict=False)
    ]
    parallel.run_tasks(_transmit_through_channels, tasks, f"{label}: coding")
    custom_routes = [route for route in routes if not cache.is_versioned(route[1:])]
    _receive_custom_signals.prefetch(custom_routes, f"{label}: enhancing")


def prefetch_analyses(analyses: Iterable[Analysis], label: str) -> None:
    """Compute, in parallel, the analyses that the cache lacks. Each speech is decoded once for all its extractors."""
    extractors_by_speech: dict[Speech, dict[FeatureExtractor, None]] = {}
    for analysis in analyses:
        extractors_by_speech.setdefault(analysis.speech.whole_batch, {})[analysis.extractor] = None
    calls = [(speech, list(extractors)) for speech, extractors in extractors_by_speech.items()]
    missing_calls = _extract_features.find_missing_calls(calls)
    prefetch_signals([speech for speech, _ in missing_calls], label)
    _extract_features.prefetch(missing_calls, f"{label}: features")


def prefetch_unversioned(speech_list: Collection[Speech], analyses: Iterable[Analysis], label: str) -> None:
    """Run, in parallel, the users' functions whose outputs are the keys of this speech and of these analyses."""
    prefetch_signals([speech for speech in speech_list if not speech._is_route_versioned], label)
    prefetch_analyses([analysis for analysis in analyses if not cache.is_versioned(analysis.extractor)], label)
