"""One seaborn theme for every figure, and one colour for each codec family, feature, enhancement and system.

Importing this module applies the theme.
"""

from collections.abc import Iterable
from itertools import cycle
from typing import Any

import seaborn as sns

from spklib import codecs

WIDTH = 7.5  # of every figure, in inches

# Okabe and Ito's colour-blind-safe palette, with Paul Tol's wine and olive.
BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
RED = "#D55E00"
PINK = "#CC79A7"
SKY = "#56B4E9"
WINE = "#882255"
OLIVE = "#999933"
INK = "#222222"
GREY = "#999999"
_PALETTE = [BLUE, ORANGE, GREEN, RED, PINK, SKY, WINE, OLIVE]

VERDICT_COLOURS = {"holds": BLUE, "cannot tell": "#808080", "not tested": OLIVE, "does not hold": RED}
_CODEC_FAMILY_COLOURS = {
    "g723": RED,
    "g729": BLUE,
    "amr": GREEN,
    "evs": PINK,
    "gsm": WINE,
    "opus": ORANGE,
    "g711u": GREY,
    "g711a": GREY,
    "g726": OLIVE,
    "g722": OLIVE,
}
_CODEC_COLOURS = {name: _CODEC_FAMILY_COLOURS.get(name.partition("_")[0]) for name in codecs.REGISTRY} | {"clean": INK}
_FEATURE_COLOURS = {"cep": BLUE, "acw": ORANGE, "pst": SKY, "mfcc": RED}
_FUSION_COLOURS = {"vote": GREEN, "borda": PINK, "sum": GREEN, "product": PINK, "max": WINE}
_ENHANCEMENT_COLOURS = {"none": GREY, "mccree+affine": GREEN, "mccree": ORANGE, "affine": BLUE}
_SYSTEM_COLOURS = {"unenhanced": GREY, "thesis": GREEN, "robust": WINE, "neural": SKY, "sherpa-onnx": ORANGE}
_LABEL_COLOURS = _CODEC_COLOURS | _FEATURE_COLOURS | _FUSION_COLOURS | _ENHANCEMENT_COLOURS | _SYSTEM_COLOURS

_RC_PARAMS = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.labelsize": 9,
    "grid.color": "#e8e8e8",
    "font.family": "DejaVu Sans",
    "font.size": 9,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # TrueType, because journals reject the default Type 3 fonts
    "svg.hashsalt": "spklib",  # makes the element ids deterministic
    "text.parse_math": False,  # keeps a "$" in a user's label from starting mathtext
}

sns.set_theme("paper", "ticks", _PALETTE, rc=_RC_PARAMS)


def get_colour(label: Any) -> str | None:
    """Return the fixed colour of a codec, feature, enhancement or system, or None if `label` has none."""
    return _LABEL_COLOURS.get(label)


def assign_colours(labels: Iterable[Any]) -> list[str]:
    """Return the fixed colour of each of `labels`, or else an unused palette colour. These repeat if too few."""
    fixed_colours = [get_colour(label) for label in labels]
    unused_colours = cycle([colour for colour in _PALETTE if colour not in fixed_colours] or _PALETTE)
    return [colour or next(unused_colours) for colour in fixed_colours]
