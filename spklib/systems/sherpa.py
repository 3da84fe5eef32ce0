"""The baseline of `neural`: sherpa-onnx with the same embedding extractor."""

import tempfile
from functools import cache
from importlib import metadata, util
from pathlib import Path
from typing import Any

import numpy as np

from spklib.errors import UnavailableError
from spklib.systems import encoder
from spklib.systems.embedding import Embedding


def get_version() -> str:
    """Return the versions of sherpa-onnx and of the encoder. Raise UnavailableError if either is not installed."""
    encoder_version = encoder.get_cached_version()
    if not util.find_spec("sherpa_onnx"):
        raise UnavailableError("sherpa-onnx is not installed", "Run `pip install sherpa-onnx`.")
    return f"sherpa-onnx {metadata.version('sherpa-onnx')}, {encoder_version}"


@cache
def _load_extractor() -> Any:
    """Load the patched network into sherpa-onnx, so that the export's pooling fault does not count against it."""
    import sherpa_onnx

    with tempfile.TemporaryDirectory() as directory:
        model_path = Path(directory, "encoder.onnx")
        model_path.write_bytes(encoder.read_patched_model(encoder.find_model_path()))
        config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(str(model_path), num_threads=1)
        return sherpa_onnx.SpeakerEmbeddingExtractor(config)


def _extract_embedding(x: np.ndarray) -> np.ndarray:
    extractor = _load_extractor()
    stream = extractor.create_stream()
    stream.accept_waveform(encoder.RATE, x)
    stream.input_finished()
    return np.array(extractor.compute(stream))


# spklib resamples the speech, because sherpa-onnx's resampler logs four lines for every recording.
SYSTEM = Embedding("sherpa-onnx", _extract_embedding, rate=encoder.RATE, version=get_version)
