"""Speaker recognition over telephone codecs. The notebooks tell the story; this package holds what they reuse."""

import os

import lazy_loader

from spklib._utils import patches
from spklib._utils import source as source  # records the files' state now, before any of them is loaded

patches.install_import_hook()
# onnxruntime reads this when it is imported. Without it, it sends usage events and a device identifier to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# Modules load on first use, so that `import spklib` and `spk --help` answer at once.
# __init__.pyi lists them, for the loader and for type checkers.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
