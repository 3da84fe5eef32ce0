"""The types of a codec, and of the result of transcoding with it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spklib import audio
from spklib.errors import InputError

_MAX_FLUSHED_FRAME_COUNT = 4  # Flushing a codec makes it emit a few frames more than it was given.


@dataclass(frozen=True)
class Envelope:
    """How a linear-predictive codec measures and transmits the spectral envelope.

    Attributes
    ----------
    read_filters : callable
        Maps the packets, uint8 of shape (frame_count, packet_size), and the mask of lost frames to the decoder's LP
        coefficients, shape (subframe_count, 11).
    subframe : int
        The number of samples that each filter covers.
    window : int
        The length of the LP analysis window in samples.
    lag_hz : float
        The bandwidth of the encoder's Gaussian lag window.
    white_noise : float
        The encoder's white-noise correction, a factor on the autocorrelation at lag 0.
    """

    read_filters: Callable[[np.ndarray, np.ndarray], np.ndarray]
    subframe: int
    window: int = 200
    lag_hz: float = 60.0
    white_noise: float = 1.0001


@dataclass(frozen=True)
class EncoderDecoder:
    """A `Codec.roundtrip` with a separate encoder and decoder, so that one encoding serves every loss pattern.

    `encode` maps int16 frames to a bitstream of equally long packets. `decode` maps those packets, uint8 of shape
    (frame_count, packet_size), and the mask of lost frames to int16 samples.
    """

    encode: Callable[[np.ndarray], bytes]
    decode: Callable[[np.ndarray, np.ndarray], np.ndarray]

    def __call__(self, pcm: np.ndarray, lost: np.ndarray, bitstream: bytes = b"") -> tuple[bytes, np.ndarray]:
        """Return the bitstream of `pcm` and its decoded samples. If `bitstream` is given, the encoder is skipped."""
        bitstream = bitstream or self.encode(pcm)
        return bitstream, self.decode(_split_packets(bitstream, len(lost)), lost)


def _split_packets(bitstream: bytes, frame_count: int) -> np.ndarray:
    return np.frombuffer(bitstream, np.uint8).reshape(frame_count, -1)


@dataclass(frozen=True, eq=False)
class Codec:
    """A speech codec at one bit rate. It is stateless: every `transcode` starts a new encoder and decoder.

    Attributes
    ----------
    name : str
        The identifier in parameters and in results.csv.
    label : str
        The name in figures and tables.
    kbps : float
        The bit rate in kbit/s.
    roundtrip : callable
        `roundtrip(pcm, lost)` takes int16 of shape (frame_count, frame), and the mask of lost frames. It returns the
        bitstream and the decoded int16 samples, which still include the delay.
    frame : int
        The frame length in samples.
    delay : int
        The lag of the decoder's output behind the input, in samples.
    rate : int
        The sample rate in Hz.
    envelope : Envelope or None
        How to read the LP filters from the bitstream, if that is implemented.
    conceals : bool
        Whether `roundtrip` conceals lost frames.
    version : str or callable
        The version of the implementation, or a function that returns it or raises UnavailableError. The results of a
        custom codec are cached only if it has a version (docs/extending.md).
    """

    name: str
    label: str
    kbps: float
    roundtrip: Callable[[np.ndarray, np.ndarray], tuple[bytes, np.ndarray]]
    frame: int = 160
    delay: int = 0
    rate: int = audio.RATE
    envelope: Envelope | None = None
    conceals: bool = False
    version: str | Callable[[], str] = ""

    def get_version(self) -> str:
        """Return `version` as text. Raises UnavailableError if the implementation is not installed."""
        return self.version() if callable(self.version) else self.version

    @property
    def frame_ms(self) -> float:
        """The frame length in milliseconds."""
        return 1000 * self.frame / self.rate

    def count_frames(self, sample_count: int) -> int:
        """Return the number of frames that hold `sample_count` samples plus the delay."""
        return math.ceil((sample_count + self.delay) / self.frame)

    def require_concealment(self) -> None:
        """Raise InputError unless the decoder can conceal a lost frame."""
        if not self.conceals:
            raise InputError(f"{self.name} cannot conceal lost packets: use g729, g723_1 or an AMR-NB rate")

    def transcode(self, x: np.ndarray, lost: np.ndarray | None = None, bitstream: bytes = b"") -> Call:
        """Encode and decode `x` as `codecs.transcode` does.

        `bitstream` is optional. If it is that of an earlier call with the same `x`, an `EncoderDecoder` reuses it.
        """
        x = audio.validate_audio(x)
        pcm = np.zeros((self.count_frames(len(x)), self.frame), np.int16)
        pcm.reshape(-1)[: len(x)] = audio.to_pcm(x)
        lost = self._validate_losses(lost, len(pcm))
        if isinstance(self.roundtrip, EncoderDecoder):
            result = self.roundtrip(pcm, lost, bitstream)
        else:
            result = self.roundtrip(pcm, lost)
        bitstream, decoded = self._validate_result(result, len(x))
        aligned_pcm = decoded.reshape(-1)[self.delay : self.delay + len(x)]
        return Call(audio.from_pcm(aligned_pcm), bitstream, lost, self)

    def _validate_losses(self, lost: np.ndarray | None, frame_count: int) -> np.ndarray:
        if lost is None:
            return np.zeros(frame_count, bool)
        lost = np.asarray(lost, bool)
        if lost.shape != (frame_count,):
            raise InputError(f"lost must have one flag for each of {frame_count} frames, got shape {lost.shape}")
        if lost[0]:
            raise InputError("lost[0] must be False, since concealment needs an earlier frame, got lost[0]=True")
        if lost.any():
            self.require_concealment()
        return lost

    def _validate_result(self, result: object, sample_count: int) -> tuple[bytes, np.ndarray]:
        """Return the bitstream and the samples that `roundtrip` returned for an input of `sample_count` samples."""
        prefix = f"codec {self.name}: roundtrip must return"
        if not isinstance(result, tuple):
            raise InputError(f"{prefix} (bitstream, samples), got {type(result).__name__}")
        if len(result) != 2:
            raise InputError(f"{prefix} (bitstream, samples), got a tuple of length {len(result)}")
        bitstream, decoded = result
        if bitstream is None:
            raise InputError(f"{prefix} its bitstream as bytes, got None; return b'' if there is none")
        if not isinstance(decoded, np.ndarray):
            raise InputError(f"{prefix} its samples as an array, got {type(decoded).__name__}")
        if decoded.dtype != np.int16:
            raise InputError(f"{prefix} int16 samples, got {decoded.dtype}")
        padded_count = self.count_frames(sample_count) * self.frame
        if not sample_count + self.delay <= decoded.size <= padded_count + _MAX_FLUSHED_FRAME_COUNT * self.frame:
            raise InputError(f"{prefix} as many samples as it receives, {padded_count}, got {decoded.size}")
        return bitstream, decoded


@dataclass(frozen=True, eq=False)
class Call:
    """The result of transcoding one signal: everything that is known at the receiver.

    Attributes
    ----------
    audio : ndarray of float32, shape (sample_count,)
        The decoded samples, aligned with the input and equally long.
    bitstream : bytes
        The encoder's output, including the frames that were lost.
    lost : ndarray of bool, shape (frame_count,)
        The frames that the decoder concealed.
    codec : Codec
        The codec that produced the bitstream.
    """

    audio: np.ndarray
    bitstream: bytes
    lost: np.ndarray
    codec: Codec

    @property
    def envelope(self) -> Envelope:
        """The codec's `Envelope`. Raises InputError if the codec has none."""
        if self.codec.envelope is None:
            raise InputError(f"no transmitted filter is read from {self.codec.name}: use g723_1, g729 or AMR-NB")
        return self.codec.envelope

    @cached_property
    def lpc(self) -> np.ndarray:
        """The decoder's LP filters A(z) = 1 + a1/z + ..., shape (subframe_count, 11), from the received frames.

        Row i synthesised the decoder's output from sample i * subframe, which is `audio[i * subframe - delay]`.
        """
        return self.envelope.read_filters(_split_packets(self.bitstream, len(self.lost)), self.lost)

    @property
    def subframe(self) -> int:
        """The number of samples that each row of `lpc` covers."""
        return self.envelope.subframe

    @property
    def delay(self) -> int:
        """The number of samples that were removed from the start of the decoder's output."""
        return self.codec.delay
