"""From results to statements: comparisons, each paper's reported results and claims, and verdicts."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
