"""Decode an audio file block by block: with libsndfile if it supports the format, and otherwise with FFmpeg."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import soundfile

from spklib._utils import containers
from spklib.errors import InputError

# Telephone systems write these without a header, so only the suffix gives their encoding and sample rate.
_RAW_ENCODINGS = {
    **dict.fromkeys((".ul", ".ulaw", ".mulaw", ".pcmu"), ("ULAW", 8000)),
    **dict.fromkeys((".al", ".alaw", ".pcma"), ("ALAW", 8000)),
    **{f".sln{khz}": ("PCM_16", 1000 * khz) for khz in (12, 16, 24, 32, 48, 96, 192)},
    ".sln": ("PCM_16", 8000),
    ".sln44": ("PCM_16", 44100),
    ".gsm": ("GSM610", 8000),
}
_RAW_FFMPEG_FORMATS = {".g723": "g723_1", ".g729": "g729"}
_LOSSLESS_SUFFIXES = (".wav", ".flac", ".sph", ".nist", ".aiff", ".aif", ".aifc", ".au", ".caf", ".w64")
_LOSSY_SUFFIXES = (".mp3", ".ogg", ".oga", ".opus", ".m4a", ".aac", ".webm", ".wma", ".amr", ".awb", ".3gp", ".g722")
# In descending order of fidelity. A file with any other suffix is audio if it opens.
SUFFIXES = (*_LOSSLESS_SUFFIXES, *_RAW_ENCODINGS, *_LOSSY_SUFFIXES, *_RAW_FFMPEG_FORMATS, ".raw")
_BLOCK_LENGTH = 2**18
_HEADER_SIZE = 1024
_MIN_PLACEHOLDER_SIZE = 0x7FFF0000  # streaming writers leave this value, or a larger one, in a size field
_MIN_COMPLETE_RATIO = 0.99  # a file that holds less of its stated length than this is truncated
_SIZE_TOLERANCE_BYTES = 128  # some writers count the header in the size of the samples
# libsndfile stops at its own estimate of an MP3's length, and cannot follow a chain of Ogg streams.
_FFMPEG_SUBTYPES = ("MPEG", "VORBIS", "OPUS")
# The FFmpeg formats that state their duration, and the codec padding that it may include, in seconds.
_DURATION_TOLERANCES_S = {"flac": 0.001, "nistsphere": 0.001, "mov": 0.2}
_AMR_FRAME_SIZES = {"amrnb": (13, 14, 16, 18, 20, 21, 27, 32, 6), "amrwb": (18, 24, 33, 37, 41, 47, 51, 59, 61, 6)}


@dataclass(frozen=True)
class Stream:
    """Float32 `blocks` of shape (sample_count, channel_count), from the file's sample `start_index` on."""

    sample_rate: int
    blocks: Iterator[np.ndarray]
    start_index: int = 0


def encode_path(path: Path) -> bytes | str:
    """Return `path` as libsndfile takes it: in the file system's encoding, and absolute, since "-" means stdin."""
    return os.fsencode(path.absolute()) if os.name == "posix" else str(path.absolute())


def _make_truncation_error(path: Path, duration_s: float) -> InputError:
    return InputError(f"{path}: truncated after {duration_s:.2f} s; copy it again")


def _make_format_change_error(path: Path) -> InputError:
    return InputError(f"{path}: its format changes midway; convert its parts to one format before joining them")


def _make_unreadable_error(path: Path) -> InputError:
    """Return an error that names the most specific known reason why `path` cannot be decoded."""
    if not os.path.isfile(path):
        return InputError(f"{path}: no such file; check the path")
    if not os.access(path, os.R_OK):
        return InputError(f"{path}: not readable; check its permissions")
    with open(path, "rb") as file:
        header = file.read(_HEADER_SIZE)
    reason = "damaged, truncated or not audio; copy or export it again"
    if not header:
        reason = "the file is empty; copy or export it again"
    elif b"ulaw,embedded-shorten" in header:
        reason = "shorten-compressed µ-law SPHERE cannot be decoded; convert it with `sph2pipe -f wav`"
    elif path.suffix.lower() in (".raw", ".pcm", ".sw", ".uw", ".sb", ".ub", ".g726"):
        reason = "has no header to give its rate; end its name in .sln, .sln16, .ulaw or .alaw, or convert it to WAV"
    return InputError(f"{path}: {reason}")


def _is_truncated(file: soundfile.SoundFile, header: bytes) -> bool:
    """Compare the stated length with the actual one, which libsndfile reports only in its log."""
    sizes = re.findall(r"(?:data|SSND|riff|Riff size|Data Size) *: (\d+) \(should be (\d+)\)", file.extra_info)
    for stated_size, actual_size in (map(int, pair) for pair in sizes):
        is_short = actual_size + _SIZE_TOLERANCE_BYTES < _MIN_COMPLETE_RATIO * stated_size
        if is_short and stated_size < _MIN_PLACEHOLDER_SIZE:
            return True
    stated_counts = map(int, re.findall(rb"sample_count -i (\d+)", header) if file.format == "NIST" else [])
    # Some SPHERE writers count the samples of all channels.
    return any(
        file.frames < _MIN_COMPLETE_RATIO * count and count != file.frames * file.channels for count in stated_counts
    )


def _open_with_libsndfile(path: Path, container: Path | io.BytesIO, header: bytes) -> soundfile.SoundFile | None:
    """Open one `container` of the file at `path`, or return None if FFmpeg must decode the file."""
    options: dict[str, Any] = {}
    if path.suffix.lower() in _RAW_ENCODINGS and header[:4] not in (b"RIFF", b".snd"):
        subtype, sample_rate = _RAW_ENCODINGS[path.suffix.lower()]
        options = {"format": "RAW", "subtype": subtype, "samplerate": sample_rate, "channels": 1, "endian": "FILE"}
    try:
        file = soundfile.SoundFile(encode_path(container) if isinstance(container, Path) else container, **options)
    except soundfile.LibsndfileError, TypeError:  # TypeError asks for the sample rate of a .raw file
        return None
    if file.subtype.startswith(_FFMPEG_SUBTYPES) or file.frames >= 2**62:  # the latter means an unknown length
        file.close()
        return None
    return file


def _read_libsndfile_blocks(path: Path, file: soundfile.SoundFile, sample_index: int) -> Iterator[np.ndarray]:
    while sample_index < file.frames:
        block = file.read(min(_BLOCK_LENGTH, file.frames - sample_index), "float32", always_2d=True)
        if not len(block):
            raise _make_truncation_error(path, sample_index / file.samplerate)
        sample_index += len(block)
        yield block


def _read_container_blocks(
    path: Path, first_file: soundfile.SoundFile, start_index: int, other_containers: Iterator[Path | io.BytesIO]
) -> Iterator[np.ndarray]:
    """Yield the blocks of `first_file` from `start_index` on, and then those of the containers that follow it."""
    yield from _read_libsndfile_blocks(path, first_file, start_index)
    for container in other_containers:
        with soundfile.SoundFile(container) as file:
            if (file.samplerate, file.channels) != (first_file.samplerate, first_file.channels):
                raise _make_format_change_error(path)
            yield from _read_libsndfile_blocks(path, file, 0)


def _decode_amr_with_comfort_noise(packets: list, codec_name: str) -> np.ndarray | None:
    """Decode AMR with opencore if it has comfort noise frames, which FFmpeg drops. Otherwise return None."""
    content = b"".join(map(bytes, packets))
    frame_sizes = _AMR_FRAME_SIZES[codec_name]
    frames = []
    offset = 0
    while offset < len(content):
        mode = content[offset] >> 3 & 15
        frame_size = frame_sizes[mode] if mode < len(frame_sizes) else 1
        frames.append(content[offset : offset + frame_size])
        offset += frame_size
    if all(len(frame) > frame_sizes[-1] for frame in frames):
        return None
    from spklib._utils import native  # imports numba, which is slow

    padded_frames = np.frombuffer(b"".join(frame.ljust(64, b"\0") for frame in frames), np.uint8).reshape(-1, 64)
    return native.decode_amr(padded_frames, is_wideband=codec_name == "amrwb").reshape(-1, 1) / np.float32(2**15)


def _read_ffmpeg_blocks(path: Path, container: Any) -> Iterator[np.ndarray]:
    import av

    stream = container.streams.audio[0]
    packets = container.demux(stream)
    if stream.codec_context.name in _AMR_FRAME_SIZES:
        packets = list(packets)
        samples = _decode_amr_with_comfort_noise(packets, stream.codec_context.name)
        if samples is not None:
            yield samples
            return
    converter = av.AudioResampler(format="flt")
    queue = av.AudioFifo()
    sample_count = 0
    for frame in (frame for packet in packets for decoded in packet.decode() for frame in converter.resample(decoded)):
        frame.pts = None
        sample_count += frame.samples
        queue.write(frame)
        block = queue.read(_BLOCK_LENGTH)
        if block:
            yield block.to_ndarray().reshape(block.samples, -1)
    block = queue.read()
    if block:
        yield block.to_ndarray().reshape(block.samples, -1)
    duration_s = sample_count / stream.cctx.rate
    tolerance_s = _DURATION_TOLERANCES_S.get(container.format.name.partition(",")[0])
    if tolerance_s and stream.duration and duration_s < stream.duration * stream.time_base - tolerance_s:
        raise _make_truncation_error(path, duration_s)


@contextmanager
def _open_with_ffmpeg(path: Path, file: BinaryIO) -> Iterator[Stream]:
    import av  # slow to import, and most files do without it

    # With a file object and no protocols, FFmpeg never takes a file name or a playlist entry for a URL.
    container_format = _RAW_FFMPEG_FORMATS.get(path.suffix.lower())
    try:
        with av.open(file, "r", container_format, options={"protocol_whitelist": "none"}) as container:
            tracks = container.streams.audio
            is_raw_pcm = re.fullmatch(r"[su]\d+(le|be)?", container.format.name)  # FFmpeg would guess its rate
            if not tracks or not tracks[0].codec_context or is_raw_pcm:
                raise _make_unreadable_error(path)
            if len(tracks) > 1:
                raise InputError(f"{path}: holds {len(tracks)} audio tracks; export one, or two as a stereo file")
            yield Stream(tracks[0].cctx.rate, _read_ffmpeg_blocks(path, container))
    except av.FFmpegError as error:
        raise _make_unreadable_error(path) from error
    except InputError:
        raise
    except ValueError as error:  # from the converter, for a frame in another format than the first
        raise _make_format_change_error(path) from error


@contextmanager
def open_stream(path: Path, *, start_s: int = 0) -> Iterator[Stream]:
    """Open the file's audio, at `start_s` seconds if it is seekable. Any fault raises an InputError that names it."""
    try:
        with ExitStack() as stack:
            raw_file = stack.enter_context(open(path, "rb"))
            header = raw_file.read(_HEADER_SIZE)
            if not header:
                raise _make_unreadable_error(path)
            file_containers = containers.iterate_containers(path)
            file = _open_with_libsndfile(path, next(file_containers), header)
            if file is None:
                raw_file.seek(0)
                yield stack.enter_context(_open_with_ffmpeg(path, raw_file))
                return
            stack.enter_context(file)
            if _is_truncated(file, header):
                raise _make_truncation_error(path, file.frames / file.samplerate)
            start_index = start_s * file.samplerate
            start_index = file.seek(start_index) if file.seekable() and 0 < start_index < file.frames else 0
            blocks = _read_container_blocks(path, file, start_index, file_containers)
            yield Stream(file.samplerate, blocks, start_index)
    except (OSError, soundfile.LibsndfileError) as error:
        raise _make_unreadable_error(path) from error


def is_audio(path: Path) -> bool:
    """Return whether `path` has an audio suffix, or else opens as audio."""
    if path.suffix.lower() in SUFFIXES:
        return True
    try:
        with open_stream(path):
            return True
    except InputError:
        return False
