"""The encoder: the pretrained embedding extractor CAM++ (Wang et al., Interspeech 2023), which is never shipped."""

import functools
import json
import os
import threading
from pathlib import Path
from typing import Any

import numpy as np

from spklib import audio
from spklib._utils import files
from spklib.dsp import kaldi
from spklib.engine import cache
from spklib.errors import InputError, UnavailableError, is_available
from spklib.systems import onnx_sessions

URL = (
    "https://huggingface.co/csukuangfj/speaker-embedding-models/resolve/0743f301363dec56491a490f6d6cbc9d67f9a3bf/"
    "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx"
)
SHA256 = "aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2"
RATE = kaldi.FRONT_END.rate
_ACTIVE_SPEECH_RMS = 0.05  # the filterbank has a floor, so the gain would otherwise change the embedding
_EXPECTED_OUTPUT_PATH = Path(__file__).with_name("encoder_answer.json")
_MAX_RELATIVE_ERROR = 0.05  # of the output for the probe input
_INSTALL_HINT = "Run `spk fetch encoder`, or set SPKLIB_ENCODER to a copy of it."
_loading_lock = threading.Lock()


def get_download_path() -> Path:
    """Return the path in the cache to which `download_model` writes. Its name holds the digest, so it is unique."""
    return files.get_cache_directory() / "models" / f"campplus-{SHA256[:12]}.onnx"


def download_model() -> Path:
    """Download the encoder into the cache, unless an intact copy is there.

    Returns
    -------
    Path
        The file.

    Raises
    ------
    InputError
        If the download fails, or does not have the digest `SHA256`.
    """
    from spklib._utils.download import download_file  # slow to import, and rarely needed

    files.create_cache_subdirectory("models", is_private=False)
    hint = "download it yourself and set SPKLIB_ENCODER to the file"
    return download_file(URL, SHA256, get_download_path(), hint=hint)


def find_model_path() -> Path:
    """Find the encoder's file.

    Returns
    -------
    Path
        The file that SPKLIB_ENCODER names, or else the downloaded one.

    Raises
    ------
    InputError
        If SPKLIB_ENCODER names no file.
    UnavailableError
        If it is not set, and nothing has been downloaded.
    """
    configured_path = os.environ.get("SPKLIB_ENCODER")
    if configured_path:
        path = Path(configured_path).expanduser()
        if not path.is_file():
            raise InputError(
                f"SPKLIB_ENCODER={configured_path}: no such file; name the encoder's .onnx file, or unset it"
            )
        return path
    if not get_download_path().is_file():
        raise UnavailableError("the neural encoder is not installed", _INSTALL_HINT)
    return get_download_path()


def is_installed() -> bool:
    """Return whether the encoder's file is on this machine."""
    return is_available(find_model_path)


def read_patched_model(path: Path) -> bytes:
    """Return the ONNX model at `path`, serialised after `onnx_sessions.fix_average_pooling`."""
    import onnx

    model = onnx.load(path, "protobuf", load_external_data=False)
    onnx_sessions.fix_average_pooling(model)
    return model.SerializeToString()


def _build_probe_input() -> np.ndarray:
    """Return the fixed input, shape (1, 250, 80), whose output identifies the weights: exports' digests differ."""
    frame, band = np.ogrid[:250, :80]
    return (3 * np.sin(frame / 9 + band / 25) * np.cos(band / 2 + np.sin(frame / 30))).astype(np.float32)[None]


@functools.cache
def _load_validated_session(path: Path, change_time_ns: int) -> Any:
    """Return a session of the network at `path` if it is the encoder. `change_time_ns` only invalidates the memo."""
    if not os.access(path, os.R_OK):
        raise InputError(f"{path}: not readable by this user; its owner can run `chmod a+r` on it")
    expected = np.array(json.loads(_EXPECTED_OUTPUT_PATH.read_text()))
    try:
        session = onnx_sessions.create_session(read_patched_model(path))
        actual = session.run(None, {"x": _build_probe_input()})[0][0, : len(expected)]
        is_expected_network = np.linalg.norm(actual - expected) < _MAX_RELATIVE_ERROR * np.linalg.norm(expected)
    except Exception as error:  # protobuf and onnxruntime each have their own exception classes
        raise InputError(f"{path}: not an ONNX speaker encoder, or damaged. {_INSTALL_HINT}") from error
    if not is_expected_network:
        raise InputError(f"{path}: not the CAM++ weights that the adapter was trained for. {_INSTALL_HINT}")
    return session


def _get_session() -> Any:
    with _loading_lock:
        path = find_model_path()
        return _load_validated_session(path, path.stat().st_ctime_ns)


def get_version() -> str:
    """Load and validate the encoder, and return its name.

    Raises
    ------
    UnavailableError
        If it is not installed.
    InputError
        If its file is damaged, or holds another network.
    """
    _get_session()
    return "CAM++ zh_en common_advanced"


@cache.cached
def _get_version_by_digest(digest: str) -> str:
    return get_version()


def get_cached_version() -> str:
    """Return `get_version()`, without loading a file whose digest has been validated before."""
    return _get_version_by_digest(files.compute_digest(find_model_path()))


def compute_fbank(x: np.ndarray, rate: int) -> np.ndarray:
    """Compute the encoder's input features, after normalising the level and resampling to 16 kHz.

    Parameters
    ----------
    x : ndarray of shape (sample_count,)
    rate : int
        The sample rate of `x`, in Hz.

    Returns
    -------
    ndarray of shape (frame_count, 80)
        Log mel band energies, in float32.
    """
    active_rms = audio.active_power(x, rate) ** 0.5
    x = x * np.float32(_ACTIVE_SPEECH_RMS / (active_rms or 1))
    if rate != RATE:
        x = audio.resample(x, rate, RATE)
    return kaldi.compute_fbank(x)


def embed_fbank(fbank: np.ndarray) -> np.ndarray:
    """Subtract each band's mean, and run the encoder.

    Parameters
    ----------
    fbank : ndarray of shape (frame_count, 80)
        Log mel band energies, in float32.

    Returns
    -------
    ndarray of shape (192,)

    Raises
    ------
    UnavailableError
        If the encoder is not installed.
    """
    return _get_session().run(None, {"x": (fbank - fbank.mean(axis=0))[None]})[0][0]
