"""A WeSpeaker or 3D-Speaker ONNX export as a system (docs/backends.md)."""

import hashlib
import math
import threading
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from spklib._utils import files
from spklib.dsp import kaldi
from spklib.errors import InputError, validate_choice
from spklib.systems import onnx_sessions
from spklib.systems.embedding import Embedding

MAX_CHUNK_DURATION_S = 150  # a longer recording is embedded in equal chunks, which bounds the memory
_SAMPLE_RATES = (8000, 16000)
_loading_lock = threading.Lock()


@dataclass(frozen=True)
class _Toolkit:
    """The input name in a toolkit's own exports, and the options in which its filterbank differs from the other's."""

    input_name: str
    sample_scale: float
    window: str


# From WeSpeaker's export_onnx.py and infer_onnx.py, and 3D-Speaker's export_speaker_embedding_onnx.py and processor.py.
# The keys are the values of "framework" in the metadata that sherpa-onnx adds.
_TOOLKITS = {"wespeaker": _Toolkit("feats", 2**15, "hamming"), "3d-speaker": _Toolkit("feature", 1, "povey")}


@lru_cache(maxsize=8)
def _load_session(path: Path, digest: str) -> Any:
    """Return a session of the network at `path`, whose content must have the SHA-256 `digest`."""
    import onnx

    content = path.read_bytes() if path.is_file() else b""
    if hashlib.sha256(content).hexdigest() != digest:
        raise InputError(f"{path} must not move or change after it is loaded; call load_onnx_embedding again")
    try:
        model = onnx.load_model_from_string(content)
        if any(map(onnx.external_data_helper.uses_external_data, model.graph.initializer)):
            raise InputError(f"{path} must hold its weights, but they are external data; save the model as one file")
        onnx_sessions.fix_average_pooling(model)
        return onnx_sessions.create_session(model.SerializeToString())
    except InputError:
        raise
    except Exception as error:  # protobuf and onnxruntime each have their own exception classes
        raise InputError(f"{path} is not an ONNX model, or is damaged; export or download it again") from error


@dataclass(frozen=True)
class OnnxExtractor:
    """The function of an ONNX `Embedding`: its toolkit's filterbank, mean normalisation, and the network.

    Attributes
    ----------
    path : Path
        The absolute path of the file, which is no part of the cache key.
    digest : str
        The SHA-256 of the file, in hexadecimal.
    toolkit : {"wespeaker", "3d-speaker"}
    rate : int
        The sample rate in Hz on which the network was trained.
    band_count : int
        The number of mel bands in its input.
    """

    path: Path = field(compare=False)
    digest: str
    toolkit: str
    rate: int
    band_count: int

    def format_version(self) -> str:
        """Return the text by which run.json tells this network from others."""
        return f"{self.toolkit} {self.rate} Hz {self.digest[:12]}"

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Return the embedding, shape (dimension,), of samples `x` at `rate` Hz with full scale 1.0."""
        chunks = np.array_split(x, max(1, math.ceil(len(x) / (MAX_CHUNK_DURATION_S * self.rate))))
        return np.mean([self._embed_chunk(chunk) for chunk in chunks], axis=0)

    def _embed_chunk(self, x: np.ndarray) -> np.ndarray:
        toolkit = _TOOLKITS[self.toolkit]
        fbank = kaldi.compute_fbank(
            x * toolkit.sample_scale, rate=self.rate, band_count=self.band_count, window=toolkit.window
        )
        fbank -= fbank.mean(axis=0)
        with _loading_lock:
            session = _load_session(self.path, self.digest)
        return session.run(None, {session.get_inputs()[0].name: fbank[None]})[0][0]


def _get_band_count(path: Path, session: Any) -> int:
    """Return the size of the input's last axis, after validating the network's inputs and outputs."""
    input_shapes = [tensor.shape for tensor in session.get_inputs()]
    output_shapes = [tensor.shape for tensor in session.get_outputs()]
    ranks = [len(shape) for shape in input_shapes], [len(shape) for shape in output_shapes]
    if ranks != ([3], [2]) or not isinstance(input_shapes[0][2], int):
        raise InputError(
            f"{path} must map one input (batch, frames, bands) to one output (batch, dimension), got inputs "
            f"{input_shapes} and outputs {output_shapes}; wrap any other network in Embedding(name, function)"
        )
    _, frame_count, band_count = input_shapes[0]
    if isinstance(frame_count, int):
        raise InputError(
            f"{path} must take any number of frames, got the input shape {input_shapes[0]}; "
            "export it with axis 1 dynamic"
        )
    if session.get_inputs()[0].type != "tensor(float)":
        raise InputError(f"{path} must take float32, got {session.get_inputs()[0].type}; export it in float32")
    return band_count


def _detect_toolkit(path: Path, session: Any) -> str:
    framework = session.get_modelmeta().custom_metadata_map.get("framework")
    input_name = session.get_inputs()[0].name
    for name, toolkit in _TOOLKITS.items():
        if framework == name or (framework is None and input_name == toolkit.input_name):
            return name
    raise InputError(
        f"{path} must be an export of WeSpeaker or 3D-Speaker, got input name {input_name!r} and metadata "
        f"framework={framework!r}; if it is one, pass toolkit='wespeaker' or '3d-speaker' to load_onnx_embedding"
    )


def _detect_rate(path: Path, session: Any, band_count: int) -> int:
    rate_text = session.get_modelmeta().custom_metadata_map.get("sample_rate", "")
    if rate_text.isdecimal():
        return int(rate_text)
    if band_count == 80:  # both toolkits' recipes for 16 kHz speech
        return 16000
    raise InputError(
        f"{path} must state its sample rate unless it has 80 bands, got {band_count} bands and no sample_rate in its "
        "metadata; add that key, or pass rate=8000 or 16000 to load_onnx_embedding"
    )


@cache  # systems of one file get one object, so they share its vectors
def _create_extractor(path: Path, digest: str, toolkit: str | None, rate: int | None) -> OnnxExtractor:
    with _loading_lock:
        session = _load_session(path, digest)
    band_count = _get_band_count(path, session)
    toolkit = toolkit or _detect_toolkit(path, session)
    rate = rate or _detect_rate(path, session, band_count)
    if rate not in _SAMPLE_RATES:
        raise InputError(f"{path}: the sample rate must be 8000 or 16000, got {rate}; use a network for one of those")
    return OnnxExtractor(path, digest, toolkit, rate, band_count)


def is_onnx_path(system: object) -> bool:
    """Return whether `system` is a string or a path that ends in .onnx."""
    return isinstance(system, str | Path) and Path(system).suffix.lower() == ".onnx"


def load_onnx_embedding(
    path: Path | str,
    *,
    name: str | None = None,
    label: str = "",
    backend: str = "cosine",
    score_normalisation: str | None = None,
    toolkit: str | None = None,
    rate: int | None = None,
) -> Embedding:
    """Load a WeSpeaker or 3D-Speaker embedding extractor as a system.

    Its embeddings are cached under the digest of the file.

    Parameters
    ----------
    path : Path or str
        An ONNX file from the toolkit's own export script, or from sherpa-onnx's.
    name : str, optional
        The system's name. By default it is the file's, without the suffix.
    label, backend, score_normalisation
        As for `Embedding`.
    toolkit : {"wespeaker", "3d-speaker"}, optional
        Whose features the network takes. By default its metadata or the name of its input says.
    rate : {8000, 16000}, optional
        The sample rate in Hz on which it was trained. By default its metadata says, or 16000 if it has 80 bands.

    Returns
    -------
    Embedding

    Raises
    ------
    InputError
        If the file is missing or damaged, is another kind of network, or does not show its toolkit or rate.
    """
    if toolkit is not None:
        validate_choice("toolkit", toolkit, _TOOLKITS)
    path = Path(path).expanduser().absolute()
    try:
        digest = files.compute_digest(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; give the path of a readable .onnx file") from error
    extractor = _create_extractor(path, digest, toolkit, rate)
    return Embedding(
        name or path.stem,
        extractor,
        extractor.rate,
        label,
        extractor.format_version,
        backend=backend,
        score_normalisation=score_normalisation,
    )
