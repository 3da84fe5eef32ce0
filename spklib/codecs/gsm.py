"""GSM 06.10 full rate at 13 kbit/s, through libsndfile."""

import tempfile
from pathlib import Path

import numpy as np
import soundfile

from spklib.codecs.base import Codec

_STREAM_FORMAT = {"samplerate": 8000, "format": "RAW", "subtype": "GSM610"}


def _roundtrip_frames(pcm: np.ndarray, lost: np.ndarray) -> tuple[bytes, np.ndarray]:
    # With an in-memory file, libsndfile would call back into Python and acquire the interpreter lock for every frame.
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "call.gsm")
        soundfile.write(path, pcm.reshape(-1), **_STREAM_FORMAT)
        decoded, _ = soundfile.read(path, pcm.size, dtype="int16", channels=1, **_STREAM_FORMAT)
        return path.read_bytes(), decoded


def _get_version() -> str:
    return f"libsndfile {soundfile.__libsndfile_version__}"


CODEC = Codec("gsm", "GSM FR", kbps=13, roundtrip=_roundtrip_frames, version=_get_version)
