"""The stored form of an ONNX `Embedding`: its network by path and digest, and its back end and cohort as arrays."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from spklib._utils import files
from spklib.errors import InputError
from spklib.systems import Embedding, load_onnx_embedding
from spklib.systems.backends import Backend, CosineBackend, LdaBackend, Plda, PldaBackend, Projection
from spklib.systems.embedding import SpeakerModels
from spklib.systems.onnx_embedding import OnnxExtractor


class MissingNetworkError(InputError):
    """The gallery's file is valid, but the ONNX file that it refers to is missing or has changed."""


def _encode_backend(backend: Backend | None) -> dict[str, Any]:
    if isinstance(backend, LdaBackend):
        return {"backend.mean": backend.mean, "lda.centre": backend.lda.centre, "lda.matrix": backend.lda.matrix}
    if isinstance(backend, PldaBackend):
        return {
            "backend.mean": backend.mean,
            "plda.centre": backend.plda.centre,
            "plda.matrix": backend.plda.matrix,
            "plda.between_variances": backend.plda.between_variances,
        }
    return {}


def _decode_backend(name: str, arrays: dict[str, Any]) -> Backend:
    if name == "lda":
        return LdaBackend(arrays["backend.mean"], Projection(arrays["lda.centre"], arrays["lda.matrix"]))
    if name == "plda":
        plda = Plda(arrays["plda.centre"], arrays["plda.matrix"], arrays["plda.between_variances"])
        return PldaBackend(arrays["backend.mean"], plda)
    return CosineBackend()


def encode_system(system: Embedding, extractor: OnnxExtractor) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the header's keys and the arrays of `system`, whose function is `extractor`.

    Raises
    ------
    InputError
        If `system` needs a background and is not fitted.
    """
    header = {
        "system": "onnx",
        "name": system.name,
        "network_path": str(extractor.path),
        "network_sha256": extractor.digest,
        "toolkit": extractor.toolkit,
        "rate": extractor.rate,
        "backend": system.backend,
        "score_normalisation": system.score_normalisation,
    }
    arrays = _encode_backend(system.get_backend())
    if system.cohort:
        arrays["cohort.vector_sums"] = system.cohort.vector_sums
        arrays["cohort.counts"] = system.cohort.counts
    return header, arrays


def _find_network(stored_path: Path, digest: str, gallery_path: Path) -> Path:
    """Return `stored_path`, or else the file of that name beside the gallery, whichever has the SHA-256 `digest`."""
    candidates = [stored_path, gallery_path.with_name(stored_path.name)]
    existing_paths = [path for path in candidates if path.is_file()]
    for path in existing_paths:
        if files.compute_digest(path) == digest:
            return path
    reason = f"{existing_paths[0]} has changed" if existing_paths else "that file is missing"
    raise MissingNetworkError(
        f"{gallery_path} needs the network {stored_path} with the SHA-256 {digest[:12]}..., but {reason}; put the "
        f"original at that path or beside {gallery_path.name}, or enrol all speakers again in a new file"
    )


def decode_system(header: dict[str, Any], arrays: dict[str, Any], gallery_path: Path) -> Embedding:
    """Return the system that `encode_system` stored in the gallery at `gallery_path`.

    Raises
    ------
    MissingNetworkError
        If the network is neither at its stored path nor beside the gallery.
    """
    system = load_onnx_embedding(
        _find_network(Path(header["network_path"]), header["network_sha256"], gallery_path),
        name=header["name"],
        backend=header["backend"],
        score_normalisation=header["score_normalisation"],
        toolkit=header["toolkit"],
        rate=header["rate"],
    )
    cohort = None
    if system.score_normalisation:
        cohort = SpeakerModels(arrays["cohort.vector_sums"], arrays["cohort.counts"])
    return replace(system, fitted_backend=_decode_backend(system.backend, arrays), cohort=cohort)
