"""The `Gallery`, which enrols speakers with any system and identifies or verifies recordings (docs/recogniser.md)."""

from spklib.gallery.gallery import Answer, Gallery, Verdict
from spklib.gallery.pretrained import load_pretrained

__all__ = ["Answer", "Gallery", "Verdict", "load_pretrained"]
