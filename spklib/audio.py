"""Read and write recordings. Samples are float32 with full scale 1.0."""

import io
import math
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from spklib._utils import decoding, files, stereo
from spklib.errors import InputError

RATE = 8000
MIN_DURATION_S = 0.25
MAX_DURATION_S = 3600
SIDES = ("mix", "left", "right")
_INT16_FULL_SCALE = 32768
_MIN_INT16_RANGE_PEAK = 64  # floats that peak above this (+36 dB) are taken to hold integer sample values
_ACTIVE_RANGE_DB = 35  # 10 ms blocks within this of the loudest are active speech
_FILTER_MARGIN_S = 0.05  # longer than the resampling filter's impulse response
_MAX_SPAN_OVERSHOOT_S = 0.5  # by which a span may end after the file, as in Kaldi

Span = tuple[float, float]


def load(path: Path | str, rate: int = RATE, side: str | None = None, span: Span | None = None) -> np.ndarray:
    """Read a recording as one channel.

    Parameters
    ----------
    path : Path or str
        An audio file in any format of data/README.md.
    rate : int
        The sample rate of the result, in Hz. Nothing is upsampled.
    side : {"left", "right", "mix"}, optional
        The channel to read, or their mean. By default channels are mixed only if they carry the same sound.
    span : tuple of float, optional
        The start and the end, in seconds.

    Returns
    -------
    numpy.ndarray
        Shape (sample_count,), float32 with full scale 1.0.

    Raises
    ------
    InputError
        If the file holds two different sides and `side` is None; or if it is unreadable, empty, truncated, not
        finite, over an hour long, or sampled below `rate`.
    """
    signal, *other_signals = load_sides(path, rate, side, span).values()
    if other_signals:
        raise InputError(f"{path}: holds two different sides of a call; set side to left, right or mix")
    return signal


def load_sides(
    path: Path | str, rate: int = RATE, side: str | None = None, span: Span | None = None
) -> dict[str, np.ndarray]:
    """Read each side of a recording, by its name.

    The parameters and errors are those of `load`, except that two different sides are both returned.

    Returns
    -------
    dict of str to numpy.ndarray
        The key `side` if it is given; else "left" and "right" if the channels differ; else "mix".
    """
    if side is not None and side not in SIDES:
        raise InputError(f"side must be one of {', '.join(SIDES)}, got side={side!r}")
    samples = _read_samples(Path(path), rate, side, span)
    if side or not stereo.has_different_sides(samples, rate):
        return {side or "mix": stereo.downmix_channels(samples)}
    if samples.shape[1] > 2:
        raise InputError(
            f"{path}: its {samples.shape[1]} channels hold different sounds; "
            "set side to left (the first channel), right (the second) or mix"
        )
    return {"left": samples[:, 0], "right": samples[:, 1]}


def _select_channels(block: np.ndarray, side: str | None) -> np.ndarray:
    """Return the columns of `block` that `side` needs. A mono block serves as either side."""
    if side == "left":
        return block[:, :1]
    if side == "right" and block.shape[1] > 1:
        return block[:, 1:2]
    return block


def _read_span_blocks(path: Path, stream: decoding.Stream, span: Span) -> Iterator[np.ndarray]:
    """Yield the blocks of `stream` up to the end of `span`, and validate their values and their total duration."""
    start_s, end_s = span
    sample_index = stream.start_index
    for block in stream.blocks:
        if not np.isfinite(block).all():
            raise InputError(f"{path}: holds NaN or infinite samples; export it again")
        yield block
        sample_index += len(block)
        position_s = sample_index / stream.sample_rate
        if min(position_s, end_s) - start_s > MAX_DURATION_S + 1:
            raise InputError(f"{path}: longer than the limit of {MAX_DURATION_S // 60} minutes; cut it into parts")
        if position_s > end_s + _FILTER_MARGIN_S:
            return
    if not sample_index:
        raise InputError(f"{path}: holds no samples; record or copy it again")
    duration_s = sample_index / stream.sample_rate
    if duration_s <= start_s or duration_s + _MAX_SPAN_OVERSHOOT_S < end_s < math.inf:
        raise InputError(
            f"{path}: ends at {duration_s:.2f} s, before the span {start_s:g} to {end_s:g} s; correct that"
        )


def _read_samples(path: Path, rate: int, side: str | None, span: Span | None) -> np.ndarray:
    """Return the channels that `side` needs, shape (sample_count, channel_count), at `rate` Hz."""
    start_s, end_s = span or (0, math.inf)
    if not 0 <= start_s <= end_s - 1 / rate:
        raise InputError(f"{path}: span must start at 0 s or later and end after its start, got span={span}")
    with decoding.open_stream(path, start_s=int(max(start_s - _FILTER_MARGIN_S, 0))) as stream:
        if stream.sample_rate < rate:
            raise InputError(f"{path}: sampled at {stream.sample_rate} Hz; use a recording of {rate} Hz or more")
        blocks = (_select_channels(block, side) for block in _read_span_blocks(path, stream, (start_s, end_s)))
        samples = _resample_blocks(blocks, stream.sample_rate, rate)
    if span:
        skipped_count = stream.start_index * rate // stream.sample_rate
        start_index = min(round(start_s * rate) - skipped_count, len(samples) - 1)
        stop_index = round(min(end_s * rate - skipped_count, len(samples)))
        samples = samples[start_index:stop_index].copy()
    return _rescale_to_full_scale(samples)


def convert_samples(mono: np.ndarray, source_rate: int, rate: int = RATE) -> np.ndarray:
    """Return `mono`, shape (sample_count,) at `source_rate` Hz, as `load` would read a file of it at `rate` Hz."""
    return _rescale_to_full_scale(_resample_blocks([mono[:, None]], source_rate, rate))[:, 0]


def _rescale_to_full_scale(samples: np.ndarray) -> np.ndarray:
    """Scale `samples` in place if they exceed full scale, since a codec would clip them, and return them."""
    peak = max(samples.max(), -samples.min())
    if _MIN_INT16_RANGE_PEAK < peak <= _INT16_FULL_SCALE:
        samples /= _INT16_FULL_SCALE
    elif peak > 1:
        samples /= peak
    return samples


def _resample_blocks(blocks: Iterable[np.ndarray], source_rate: int, rate: int) -> np.ndarray:
    """Resample consecutive (sample_count, channel_count) blocks by overlap-save, with the result of a single pass."""
    if source_rate == rate:
        return np.concatenate(list(blocks), dtype=np.float32)
    period = source_rate // math.gcd(source_rate, rate)  # input samples between instants that both rates sample
    margin = period * math.ceil(_FILTER_MARGIN_S * source_rate / period)
    pending: Any = None
    overlap = 0
    is_16_bit = True
    # Byte buffers, because the allocator would not return the memory of many small arrays.
    float_buffer = bytearray()
    pcm_buffer = bytearray()
    block: Any
    for block, next_block in pairwise(chain(blocks, [None])):
        is_16_bit = is_16_bit and np.array_equal(from_pcm(_quantise(block)), block)
        pending = block.astype(np.float64) if pending is None else np.concatenate([pending, block])
        is_last = next_block is None
        stop = len(pending) if is_last else (len(pending) - margin) // period * period
        if is_last or stop >= overlap + margin:
            resampled = resample(pending, source_rate, rate)
            resampled = resampled[overlap * rate // source_rate : -(-stop * rate // source_rate)]
            float_buffer += resampled.astype(np.float32).tobytes()
            pcm_buffer += _quantise(resampled).tobytes()
            pending = pending[stop - margin :]
            overlap = margin
    # 16-bit speech stays 16-bit in any container, as a telephone network would carry it.
    samples = np.frombuffer(float_buffer, np.float32)
    if is_16_bit:
        np.divide(np.frombuffer(pcm_buffer, np.int16), np.float32(_INT16_FULL_SCALE), out=samples)
    return samples.reshape(-1, pending.shape[1])


def resample(x: np.ndarray, source_rate: int, rate: int) -> np.ndarray:
    """Resample `x` along its first axis from `source_rate` to `rate` Hz, with a polyphase filter."""
    from scipy.signal import resample_poly  # takes half a second to import, and 8 kHz audio never needs it

    divisor = math.gcd(source_rate, rate)
    return resample_poly(x, rate // divisor, source_rate // divisor)


def save(
    path: Path | str,
    x: np.ndarray,
    rate: int = RATE,
    comment: str = "",
    *,
    overwrite: bool = True,
    is_private: bool = False,
) -> None:
    """Write 16-bit audio, whole or not at all.

    Parameters
    ----------
    path : Path or str
        The file to write. Its suffix, such as .wav or .flac, selects the format.
    x : numpy.ndarray
        Shape (sample_count,) or (sample_count, channel_count); int16, or floats with full scale 1.0.
    rate : int
        The sample rate, in Hz.
    comment : str
        Text for the file's comment tag.
    overwrite : bool
        Whether an existing file is replaced.
    is_private : bool
        Whether only its owner may read a new file.

    Raises
    ------
    InputError
        If `x` has another shape, type or scale, or `path` cannot be written.
    OSError
        If the disk is full.
    """
    x = np.asarray(x)
    container = Path(path).suffix[1:].upper()
    channel_count = math.prod(x.shape[1:])
    if not np.isfinite(x).all() or x.ndim not in (1, 2) or channel_count > 8:
        raise InputError(f"{path}: pass finite audio of shape (samples,) or (samples, channels), not {x.shape}")
    if container not in soundfile.available_formats() or container == "RAW":
        raise InputError(f"{path}: end its name in .wav or .flac")
    content = io.BytesIO()  # libsndfile would report a full disk without its cause, so Python writes the file
    with soundfile.SoundFile(content, "w", rate, channel_count, format=container) as file:
        if comment:
            file.comment = comment
        file.write(to_pcm(x))
    with files.save_user_file(Path(path), is_private, overwrite=overwrite) as temp_path:
        temp_path.write_bytes(content.getbuffer())


def validate_audio(x: np.ndarray) -> np.ndarray:
    """Return `x` as contiguous float32, or raise InputError unless it is one non-empty channel of finite floats."""
    x = np.asarray(x)
    if x.ndim != 1 or not len(x):
        raise InputError(f"audio of shape {x.shape}: pass one non-empty channel, as audio.load returns")
    if x.dtype.kind != "f":
        raise InputError(f"audio of type {x.dtype}: pass floats with full scale 1.0 (see audio.from_pcm)")
    if not np.isfinite(x).all():
        raise InputError("the audio holds NaN or infinite samples; repair or remove them")
    return np.ascontiguousarray(x, np.float32)


def _quantise(x: np.ndarray) -> np.ndarray:
    return np.clip(np.rint(x * _INT16_FULL_SCALE), -_INT16_FULL_SCALE, _INT16_FULL_SCALE - 1).astype(np.int16)


def to_pcm(x: np.ndarray) -> np.ndarray:
    """Round and clip floats with full scale 1.0 to int16. An int16 array is returned as it is.

    Raises InputError for other integers, and for floats on an integer scale, which would be clipped throughout.
    """
    if x.dtype == np.int16:
        return x
    if x.dtype.kind != "f":
        raise InputError(f"audio of type {x.dtype}: its full scale is not known; pass int16, or floats within ±1")
    peak = np.abs(x).max(initial=0)
    if peak > _MIN_INT16_RANGE_PEAK:
        raise InputError(f"float audio must have full scale 1.0, got a peak of {peak:g}; divide 16-bit values by 32768")
    return _quantise(x)


def from_pcm(pcm: np.ndarray) -> np.ndarray:
    """Convert int16 samples to float32 with full scale 1.0."""
    return np.divide(pcm, _INT16_FULL_SCALE, dtype=np.float32)


def active_power(x: np.ndarray, rate: int = RATE) -> float:
    """Return the mean square of the 10 ms blocks of `x` that are within 35 dB of the loudest."""
    block_starts = np.arange(0, len(x), rate // 100)
    powers = np.add.reduceat(np.square(x, dtype=float), block_starts) / np.diff(block_starts, append=len(x))
    return float(powers[powers >= powers.max() * 10 ** (-_ACTIVE_RANGE_DB / 10)].mean())


def describe_unusable_audio(x: np.ndarray, rate: int = RATE) -> str:
    """Return why `x` is too short or too quiet for recognition, with the fix; or an empty string."""
    if len(x) < MIN_DURATION_S * rate:
        return f"lasts {len(x) / rate:.2f} s, under the {MIN_DURATION_S} s needed; replace or remove it"
    if _quantise(x.max(keepdims=True)) == _quantise(x.min(keepdims=True)):
        return "silent in 16 bits; amplify it, choose another side of the call, or remove it"
    return ""
