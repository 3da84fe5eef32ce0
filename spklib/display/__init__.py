"""Figures, tables and widgets. The modules load lazily, so a program that only computes never imports matplotlib."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
