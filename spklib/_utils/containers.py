"""Locate all the samples of an audio file whose header describes only some of them.

Decoders stop where the header says. That is too early in files that were joined byte by byte, and in a WAV file
whose recorder stopped before it updated the size field.
"""

import io
import mmap
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

# The first bytes of each lossless container. They are long enough not to occur among samples by chance.
_SIGNATURES = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        rb"RIFF....WAVE",
        rb"RIFX....WAVE",
        rb"RF64....WAVE",
        rb"riff\x2e\x91\xcf\x11",
        rb"FORM....AIF[FC]",
        rb"fLaC[\0\x80]\0\0\x22",
        rb"NIST_1A\n",
        rb"caff\0\x01\0\0",
        rb"\.snd\0\0......\0\0\0",
    )
]
# What may follow a WAV file's samples: another chunk, a tag, or padding.
_WAV_TRAILER = re.compile(rb"\0?(?:[\w ]{4}...\0|ID3|TAG|APETAGEX)|\0*+\Z", re.DOTALL)
_CHUNK_HEADER = struct.Struct("<4sI")


@dataclass(frozen=True)
class _Part:
    """The byte range of one container in a file, and the offset of its `data` chunk if that states too small a size."""

    start: int
    stop: int
    undersized_chunk_offset: int | None


def _find_undersized_chunk(content: mmap.mmap, start: int, stop: int) -> int | None:
    """Return the offset of the WAV `data` chunk between `start` and `stop`, if samples follow its stated end."""
    offset = start + 12
    while content[start : start + 4] == b"RIFF" and offset + _CHUNK_HEADER.size <= stop:
        chunk_id, size = _CHUNK_HEADER.unpack_from(content, offset)
        chunk_end = offset + _CHUNK_HEADER.size + size
        if chunk_id == b"data":
            is_complete = chunk_end >= stop or _WAV_TRAILER.match(content, chunk_end, stop)
            return None if is_complete else offset
        offset = chunk_end + size % 2
    return None


@lru_cache(64)
def _find_parts(path: Path, file_version: tuple[int, ...]) -> list[_Part]:
    """Scan the file once for each `file_version`, so that reading many spans of a long file stays fast."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        for signature in _SIGNATURES:
            if signature.match(content):
                offsets = [match.start() for match in signature.finditer(content)]
                bounds = pairwise([*offsets, len(content)])
                return [_Part(start, stop, _find_undersized_chunk(content, start, stop)) for start, stop in bounds]
    return []


def iterate_containers(path: Path) -> Iterator[Path | io.BytesIO]:
    """Yield each container in the file, with a correct size field; or `path` itself if it needs no repair."""
    status = path.stat()
    parts = _find_parts(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    if len(parts) < 2 and not any(part.undersized_chunk_offset for part in parts):
        yield path
        return
    with open(path, "rb") as file:
        for part in parts:
            container = io.BytesIO(file.read(part.stop - part.start))
            if part.undersized_chunk_offset:
                size = part.stop - part.undersized_chunk_offset - _CHUNK_HEADER.size
                container.seek(part.undersized_chunk_offset - part.start)
                container.write(_CHUNK_HEADER.pack(b"data", min(size, 2**32 - 1)))
                container.seek(0)
            yield container
