"""Simulate a telephone channel: additive noise, a band-pass filter, codecs and packet loss (notebook 11)."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np

from spklib import audio, codecs
from spklib.codecs.base import Call, Codec
from spklib.errors import InputError, is_available

TELEPHONE_BAND = (300, 3400)  # Hz
_MAX_LOSS_PCT = 50


@dataclass(frozen=True, eq=False)
class Noise:
    """A noise source: `samples`, looped from a random offset, or white Gaussian noise if `samples` is None."""

    name: str = "white"
    samples: np.ndarray | None = field(default=None, repr=False)

    @cached_property
    def _mean_power(self) -> float:
        if self.samples is None or not np.any(self.samples):
            raise InputError(f"the noise {self.name} must not be silent, got only zeros; pass another recording")
        return float(np.mean(np.square(audio.validate_audio(self.samples), dtype=float)))

    def draw_samples(self, sample_count: int, rng: np.random.Generator) -> np.ndarray:
        """Return an unscaled excerpt of shape (sample_count,), with at least half of the recording's mean power."""
        if self.samples is None:
            return rng.standard_normal(sample_count)
        # Rejection sampling: silence cannot be scaled to an SNR, and a nearly silent excerpt would clip if it were.
        min_power = self._mean_power / 2
        while True:
            offset = rng.integers(len(self.samples))
            excerpt = self.samples.take(offset + np.arange(sample_count), mode="wrap").astype(float)
            if np.mean(excerpt**2) >= min_power:
                return excerpt


WHITE = Noise()


def babble(talkers: Sequence[np.ndarray], rate: int = audio.RATE) -> Noise:
    """Mix recordings of speech, each at the same active power, into babble noise.

    Parameters
    ----------
    talkers : sequence of ndarray, each of shape (sample_count,)
        The recordings. Shorter ones are looped to the length of the longest.
    rate : int
        Their sample rate in Hz.

    Returns
    -------
    Noise
        A value for the `noise` parameter of `Channel`.

    Raises
    ------
    InputError
        If `talkers` is empty, or one of them is silent.
    """
    if len(talkers) == 0:
        raise InputError("talkers must hold at least one recording, got none")
    for index, x in enumerate(talkers):
        if not np.any(x):
            raise InputError(f"talkers[{index}] must not be silent, got only zeros; remove that recording")
    sample_count = max(map(len, talkers))
    normalised_signals = [np.resize(x, sample_count) / audio.active_power(x, rate) ** 0.5 for x in talkers]
    return Noise("babble", np.sum(normalised_signals, axis=0))


@cache
def _design_band_pass(band: tuple[float, float], rate: int) -> np.ndarray:
    from scipy.signal import butter  # Imported here because it takes half a second.

    return butter(4, band, "bandpass", fs=rate, output="sos")


def apply_band_pass(x: np.ndarray, band: tuple[float, float], rate: int = audio.RATE) -> np.ndarray:
    """Filter `x` with a fourth-order Butterworth band-pass filter.

    Parameters
    ----------
    x : ndarray, shape (sample_count,)
        The samples.
    band : (float, float)
        The cut-off frequencies in Hz. The gain is -3 dB there, and falls by 24 dB an octave outside them.
    rate : int
        The sample rate in Hz.

    Returns
    -------
    ndarray of float32, shape (sample_count,)
    """
    from scipy.signal import sosfilt

    return sosfilt(_design_band_pass(band, rate), x).astype(np.float32)


def _validate_band(band: Sequence[float], rate: int) -> tuple[float, float]:
    if np.shape(band) != (2,) or not np.issubdtype(np.asarray(band).dtype, np.number):
        raise InputError(f"band must be two frequencies in Hz, such as {TELEPHONE_BAND}, got band={band!r}")
    low_hz, high_hz = band
    if not low_hz < high_hz:
        raise InputError(f"band must give its lower frequency first, got band={band!r}")
    if low_hz <= 0 or high_hz >= rate / 2:
        raise InputError(f"band must lie strictly between 0 and {rate // 2} Hz, half the rate, got band={band!r}")
    return float(low_hz), float(high_hz)


def _validate_noise(noise: str | Noise | None, snr_db: float | None) -> Noise | None:
    if isinstance(noise, str):
        if noise != "white":
            raise InputError(f"noise must be 'white' or channels.babble(recordings), got noise={noise!r}")
        noise = WHITE
    if snr_db is None:
        if noise is not None:
            raise InputError("noise requires snr_db, got snr_db=None; pass the SNR, such as snr_db=10")
    elif noise is None:
        raise InputError(f"snr_db={snr_db} requires noise, got noise=None; pass a noise, such as noise='white'")
    elif not np.isfinite(snr_db):
        raise InputError(f"snr_db must be finite, got snr_db={snr_db}")
    return noise


def _validate_loss(loss_pct: float, chain: Sequence[Codec]) -> None:
    if not 0 <= loss_pct <= _MAX_LOSS_PCT:
        raise InputError(f"loss_pct must be between 0 and {_MAX_LOSS_PCT}, got loss_pct={loss_pct}")
    if loss_pct:
        if not chain:
            raise InputError(f"loss_pct={loss_pct} requires a codec, got none; name one, such as g729")
        chain[-1].require_concealment()


def _resolve_burst(
    burst: float | None, burst_ms: float | None, loss_pct: float, chain: Sequence[Codec]
) -> float | None:
    """Return the mean burst length in frames, from `burst` or `burst_ms`, or None for independent losses."""
    if burst is not None and burst_ms is not None:
        raise InputError(f"burst and burst_ms exclude each other, got burst={burst} and burst_ms={burst_ms}; omit one")
    if burst_ms is not None:
        if not loss_pct:
            raise InputError(f"burst_ms={burst_ms} requires a loss_pct above 0, got loss_pct={loss_pct}")
        codec = chain[-1]
        if not codec.frame_ms <= burst_ms < np.inf:
            raise InputError(
                f"burst_ms must be finite and at least {codec.frame_ms:g} ms, one frame of {codec.name}, "
                f"got burst_ms={burst_ms}"
            )
        return burst_ms / codec.frame_ms
    if burst is not None:
        if not loss_pct:
            raise InputError(f"burst={burst} requires a loss_pct above 0, got loss_pct={loss_pct}")
        if not 1 <= burst < np.inf:
            raise InputError(f"burst must be finite and at least 1 frame, got burst={burst}")
    return burst


def _roundtrip_linear_pcm(pcm: np.ndarray, lost: np.ndarray) -> tuple[bytes, np.ndarray]:
    return b"", pcm


@dataclass(frozen=True, init=False)
class Channel:
    """A simulated telephone channel. Calling it with samples returns the `Call` at the receiver.

    It adds noise, applies a band-pass filter, transcodes with each codec in turn, and drops frames of the last codec.
    A channel is an immutable value, and holds no audio of a call.

    Parameters
    ----------
    *chain : str or Codec
        The codecs, from the sender's to the receiver's. Without any, the samples are only quantised to 16 bits.
    noise : "white" or Noise, optional
        The additive noise, such as the result of `babble`. It requires `snr_db`.
    snr_db : float, optional
        The ratio of the active speech power to the noise power, in dB.
    loss_pct : float
        The percentage of frames that are lost, from 0 to 50. The last codec must conceal losses.
    burst : float, optional
        The mean number of consecutive lost frames, 1 or more. By default losses are independent.
    rate : int, optional
        The sample rate in Hz. The default is that of the codecs, or else 8000.
    seed : int
        The seed of the noise and the losses. It is combined with a checksum of the samples, so recordings differ.
    band : (float, float), optional
        The pass band in Hz, such as `TELEPHONE_BAND`.
    burst_ms : float, optional
        `burst` in milliseconds.

    Raises
    ------
    InputError
        If a codec is unknown, a value is out of range, or two parameters conflict.

    Examples
    --------
    >>> channel = Channel("g711a", band=TELEPHONE_BAND, noise="white", snr_db=10)
    >>> channel.name
    '300-3400Hz+g711a'
    >>> channel(0.1 * np.sin(np.arange(8000))).audio.shape
    (8000,)
    """

    codecs: tuple[Codec, ...]
    noise: Noise | None
    snr_db: float | None
    loss_pct: float
    burst: float | None
    rate: int
    seed: int
    band: tuple[float, float] | None

    def __init__(
        self,
        *chain: str | Codec,
        noise: str | Noise | None = None,
        snr_db: float | None = None,
        loss_pct: float = 0,
        burst: float | None = None,
        rate: int | None = None,
        seed: int = 0,
        band: Sequence[float] | None = None,
        burst_ms: float | None = None,
    ) -> None:
        codec_chain = tuple(codecs.get_codec(codec) for codec in chain if codec != "clean")
        if not rate:
            rate = codec_chain[0].rate if codec_chain else audio.RATE
        for codec in codec_chain:
            if codec.rate != rate:
                raise InputError(
                    f"every codec must run at the channel's rate of {rate} Hz, got {codec.name} at {codec.rate} Hz; "
                    "choose codecs of one rate"
                )
        noise = _validate_noise(noise, snr_db)
        _validate_loss(loss_pct, codec_chain)
        vars(self).update(  # A frozen dataclass rejects assignment to its attributes.
            codecs=codec_chain,
            noise=noise,
            snr_db=snr_db,
            loss_pct=loss_pct,
            burst=_resolve_burst(burst, burst_ms, loss_pct, codec_chain),
            rate=rate,
            seed=seed if noise or loss_pct else 0,  # Deterministic channels are equal, whatever their seeds.
            band=None if band is None else _validate_band(band, rate),
        )

    @property
    def name(self) -> str:
        """The band and the codecs' names joined by "+", such as "300-3400Hz+g729", or else "clean"."""
        names = [codec.name for codec in self.codecs]
        if self.band:
            names.insert(0, "{:g}-{:g}Hz".format(*self.band))
        return "+".join(names) or "clean"

    @property
    def is_clean(self) -> bool:
        """Whether the channel has no codec, no noise and no band-pass filter."""
        return not (self.codecs or self.noise or self.band)

    @property
    def last_codec(self) -> Codec:
        """The codec that the receiver decodes, which is 16-bit linear PCM in a channel without codecs."""
        if self.codecs:
            return self.codecs[-1]
        return Codec("clean", "Clean", kbps=16 * self.rate / 1000, roundtrip=_roundtrip_linear_pcm, rate=self.rate)

    def require_available(self) -> None:
        """Raise UnavailableError if one of the codecs is not installed."""
        for codec in self.codecs:
            codec.get_version()

    @property
    def is_available(self) -> bool:
        """Whether all the codecs are installed."""
        return is_available(self.require_available)

    @property
    def lossless(self) -> Channel:
        """The same channel without packet loss."""
        return Channel(
            *self.codecs, noise=self.noise, snr_db=self.snr_db, rate=self.rate, seed=self.seed, band=self.band
        )

    def __call__(self, x: np.ndarray, bitstream: bytes = b"") -> Call:
        """Transmit `x` through the channel.

        Parameters
        ----------
        x : ndarray of float, shape (sample_count,)
            Samples at the channel's rate, with full scale 1.
        bitstream : bytes, optional
            The bitstream of `self.lossless(x)`, which lets the last codec skip its encoder.

        Returns
        -------
        Call
            The decoded audio, and the last codec's bitstream and lost frames.

        Raises
        ------
        InputError
            If `x` is not valid audio.
        UnavailableError
            If a codec is not installed.
        """
        x = audio.validate_audio(x)
        noise_rng, loss_rng = np.random.default_rng([self.seed, zlib.crc32(x.tobytes())]).spawn(2)
        if self.noise and self.snr_db is not None:
            noise = self.noise.draw_samples(len(x), noise_rng)
            gain = np.sqrt(audio.active_power(x, self.rate) / np.mean(noise**2)) * 10 ** (-self.snr_db / 20)
            x = x + gain * noise
        if self.band:
            x = apply_band_pass(x, self.band, self.rate)
        for codec in self.codecs[:-1]:
            x = codec.transcode(x).audio
        lost = self._draw_losses(self.last_codec.count_frames(len(x)), loss_rng)
        return self.last_codec.transcode(x, lost, bitstream)

    def _draw_losses(self, frame_count: int, rng: np.random.Generator) -> np.ndarray:
        """Draw the mask of lost frames, shape (frame_count,), from Gilbert's two-state Markov chain.

        The first frame is never lost, because concealment extrapolates from earlier frames.
        """
        lost = np.zeros(frame_count, bool)
        if not self.loss_pct:
            return lost
        loss_rate = self.loss_pct / 100
        p_loss_after_loss = loss_rate if self.burst is None else 1 - 1 / self.burst
        # This transition probability makes `loss_rate` the stationary probability of a loss.
        p_loss_after_arrival = loss_rate * (1 - p_loss_after_loss) / (1 - loss_rate)
        for frame, uniform_draw in enumerate(rng.random(frame_count - 1), start=1):
            lost[frame] = uniform_draw < (p_loss_after_loss if lost[frame - 1] else p_loss_after_arrival)
        return lost


CLEAN = Channel()
