"""The speaker recognisers, each a `System` with `fit`, `enrol` and `score`, and the back ends that they share."""

from spklib.engine.system import People, System
from spklib.systems.embedding import Embedding
from spklib.systems.gmm_ubm import GmmUbm
from spklib.systems.neural import Neural
from spklib.systems.onnx_embedding import load_onnx_embedding
from spklib.systems.robust import Robust

__all__ = ["Embedding", "GmmUbm", "Neural", "People", "Robust", "System", "load_onnx_embedding"]
