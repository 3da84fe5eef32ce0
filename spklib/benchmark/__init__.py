"""Score a trial list, evaluate a score file, and export features or embeddings (docs/benchmarks.md)."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
