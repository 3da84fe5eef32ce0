"""Display text, tables, figures and audio in a notebook, in formats that GitHub and the PDF report can render."""

import base64
import html
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from IPython.display import HTML, Audio, display

from spklib import audio
from spklib.analysis.names import format_label
from spklib.corpus import Corpus, SpeakerSplit
from spklib.display import images
from spklib.display.tables import escape_markdown, format_markdown
from spklib.engine.results import Results

# JupyterLab removes the audio and the <style> from an untrusted notebook, which leaves only the hint visible.
_PLAYERS_TEMPLATE = """<style>.spk-players { display: block !important } .spk-hint { display: none }</style>
<p class="spk-hint"><em>To hear these sounds, choose Run All Cells in JupyterLab's Run menu.</em></p>
<div class="spk-players" style="display: none"><table>{rows}</table></div>"""


def display_markdown(
    markdown: str, *, role: str = "", name: str = "", widget_bundle: dict[str, Any] | None = None
) -> None:
    """Display Markdown, such as a sentence with computed numbers.

    Parameters
    ----------
    markdown : str
        The text. Pass a user's strings through `escape_markdown` first.
    role : {"", "label", "caption", "table"}, optional
        Tells the report that this output is the label above a figure, the caption below it, or a table.
    name : str, optional
        The name of that figure or table, for its anchor in the report.
    widget_bundle : dict, optional
        The MIME bundle of a widget, which a notebook with a running kernel displays instead.
    """
    metadata = {"spklib": {"role": role, "name": name}} if role else {}
    display({"text/markdown": markdown} | (widget_bundle or {}), metadata=metadata, raw=True)


def table(frame: pd.DataFrame | pd.Series, caption: str = "", digits: int = 1) -> None:
    """Display `frame` below the Markdown `caption`, with `digits` decimals. Nothing is saved."""
    markdown = f"{caption}\n\n{format_markdown(pd.DataFrame(frame), digits)}"
    display_markdown(markdown.strip(), role="table" if caption else "")


def slashed(tables: dict[str, pd.DataFrame], caption: str, digits: int = 1) -> tuple[pd.DataFrame, str]:
    """Merge numeric tables into one, whose cells hold their values separated by slashes.

    Parameters
    ----------
    tables : dict of str to pandas.DataFrame
        By the name of their source. The result has the rows and columns of "this run", or else of the first.
    caption : str
        In Markdown.
    digits : int, optional
        The number of decimals.

    Returns
    -------
    table : pandas.DataFrame
        A missing value reads "–".
    caption : str
        `caption`, and a sentence that gives the order of the sources.

    Examples
    --------
    >>> merged, caption = slashed({"a": pd.DataFrame([[1.0]]), "b": pd.DataFrame([[np.nan]])}, "EER.")
    >>> merged.iloc[0, 0], caption
    ('1.0 / –', 'EER. Each cell reads **a / b**.')
    """

    def format_value(value: float) -> str:
        return "–" if pd.isna(value) else f"{value:.{digits}f}"

    template = tables.get("this run", next(iter(tables.values())))
    text_tables = [frame.reindex_like(template).map(format_value) for frame in tables.values()]
    merged = reduce(lambda left, right: left + " / " + right, text_tables)
    return merged, f"{caption} Each cell reads **{' / '.join(tables)}**."


def display_image(png: bytes, *, widget_bundle: dict[str, Any] | None = None) -> None:
    """Display the result of `images.render_png` with its alternative text; or `widget_bundle`, if a kernel runs."""
    _, description = images.read_png_metadata(png)
    bundle = {"image/png": base64.b64encode(png).decode()} | (widget_bundle or {})
    display(bundle, metadata={"image/png": {"alt": description}}, raw=True)


def display_audio(signals: dict[str, np.ndarray], rate: int = audio.RATE) -> None:
    """Display a labelled player for each of `signals`, sampled at `rate` Hz, at one gain. The report omits them."""
    peak = max(np.abs(signal).max() for signal in signals.values())
    rows = []
    for label, signal in signals.items():
        player = Audio(0.9 * signal / peak, rate=rate, normalize=False)._repr_html_()
        rows.append(f"<tr><td>{html.escape(format_label(label))}</td><td>{player}</td></tr>")
    display(HTML(_PLAYERS_TEMPLATE.replace("{rows}", "".join(rows))))


def format_p_value(p_value: float) -> str:
    """Return `p_value` with three decimals, or "< 0.001" below that, or "" for NaN."""
    if np.isnan(p_value):
        return ""
    return "< 0.001" if p_value < 0.001 else f"{p_value:.3f}"


def describe_missing_conditions(results: Results) -> str:
    """Return a caption's suffix that says why some rows of `results` were not run, or "" if all were."""
    statuses = sorted(set(results.table.status) - {"ok"})
    return "".join(f" Some cells were {escape_markdown(status)}." for status in statuses)


def describe_corpus(corpus: Corpus) -> str:
    """Return the name of `corpus` for a Markdown caption, marked if its speech is synthetic."""
    return f"the synthetic {corpus.name} voices" if corpus.is_synthetic else escape_markdown(corpus.name)


def describe_split(corpus: Corpus, split: SpeakerSplit) -> str:
    """Return Markdown that names `corpus` and counts the enrolled, background and excluded speakers of `split`."""
    warning = ", which show how the methods work and are no evidence about people" if corpus.is_synthetic else ""
    counts = f"{len(split.enrolled)} enrolled and {len(split.background)} background speakers"
    if split.exclusions:
        counts += f", with {len(split.exclusions)} left out"
    return f"This run uses **{describe_corpus(corpus)}**{warning}. The thesis's split has {counts}."
