"""Render the current figure as PNG, PDF and SVG, and describe it in alternative text."""

import io

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from spklib.analysis.names import join_labels

# Without a timestamp, equal figures give equal files.
_VECTOR_METADATA = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
# A line with more markers is rasterised, because as vectors it takes megabytes, and seconds to draw.
_MAX_VECTOR_MARKER_COUNT = 1000


def _deduplicate_texts(texts: list[str]) -> list[str]:
    """Return the distinct non-blank `texts` in order, each on one line."""
    return list(dict.fromkeys(" ".join(text.split()) for text in texts if text.strip()))


def describe_figure(figure: Figure) -> str:
    """Return alternative text: the boxes of a block diagram, or the axes, panels and series of a chart."""
    if not any(ax.axison for ax in figure.axes):
        box_texts = _deduplicate_texts([text.get_text() for ax in figure.axes for text in ax.texts])
        return f"Diagram: {'; '.join(box_texts)}."
    texts_by_part = {
        "Vertical axis": [ax.get_ylabel() for ax in figure.axes],
        "Horizontal axis": [ax.get_xlabel() for ax in figure.axes],
        "Panels": [ax.get_title(location) for ax in figure.axes for location in ("left", "center")],
        "Series": [text.get_text() for legend in figure.legends for text in legend.texts],
    }
    sentences = ["Chart."]
    for part, texts in texts_by_part.items():
        distinct_texts = _deduplicate_texts(texts)
        if distinct_texts:
            sentences.append(f"{part}: {join_labels(distinct_texts)}.")
    return " ".join(sentences)


def render_png(caption: str = "", *, compression_level: int = 6) -> bytes:
    """Return the current figure as a PNG file at 120 dpi.

    Parameters
    ----------
    caption : str, optional
        Stored as the metadata `Title`. The result of `describe_figure` is stored as `Description`.
    compression_level : int, optional
        The zlib level, from 1 (fastest) to 9 (smallest).
    """
    figure = plt.gcf()
    metadata = {"Software": None, "Title": caption, "Description": describe_figure(figure)}
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=120, metadata=metadata, pil_kwargs={"compress_level": compression_level})
    return buffer.getvalue()


def read_png_metadata(png: bytes) -> tuple[str, str]:
    """Return the caption and the description that `render_png` stored in `png`. A missing one is ""."""
    metadata = Image.open(io.BytesIO(png)).info
    return metadata.get("Title", ""), metadata.get("Description", "")


def _rasterise_dense_lines(figure: Figure) -> None:
    for ax in figure.axes:
        for line in ax.lines:
            if line.get_marker() != "None" and np.size(line.get_xdata()) > _MAX_VECTOR_MARKER_COUNT:
                line.set_rasterized(True)


def render_all_formats(caption: str) -> dict[str, bytes]:
    """Return the current figure's file content for each of the suffixes "png", "pdf" and "svg"."""
    contents = {"png": render_png(caption)}
    figure = plt.gcf()
    figure.set_layout_engine(None)  # the PNG has computed the layout, which takes longer than drawing
    _rasterise_dense_lines(figure)
    for suffix, metadata in _VECTOR_METADATA.items():
        buffer = io.BytesIO()
        figure.savefig(buffer, format=suffix, dpi=200, metadata=metadata)
        contents[suffix] = buffer.getvalue()
    return contents
