"""Test the files that `run.table` and `run.figure` save."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd

from spklib import plots
from spklib.display import images
from spklib.engine.estimates import Estimate


def test_table_saves_csv_markdown_and_latex(start):
    run = start()
    cells = {"isr_pct": [Estimate(91.26, np.array([90, 93]))], "eer_pct": [np.nan]}
    run.table("table_4_9", pd.DataFrame(cells, pd.Index(["amr_12k2"], name="test_codec")), "A *caption*.")

    directory = run.output_directory.path / "tables"
    latex = (directory / "table_4_9.tex").read_text()
    assert "\\toprule\nTest speech & ISR (\\%) & EER (\\%) \\\\\n\\midrule\n" in latex
    assert "AMR 12.2 & 91.3 (90.0 to 93.0) & not run" in latex
    assert "\\caption{A caption.}" in latex
    assert "\\label{tab:table_4_9}" in latex
    assert (directory / "table_4_9.md").read_text().startswith("**Table 4.9.** A *caption*.")
    assert "91.26" in (directory / "table_4_9.csv").read_text()


def test_figure_saves_three_formats_with_description(start):
    run = start()
    plots.axes("Time (s)", "isr_pct").plot([1, 2])
    run.figure("custom", "A line.")

    directory = run.output_directory.path / "figures"
    caption, description = images.read_png_metadata((directory / "custom.png").read_bytes())
    assert caption == "A line."
    assert description == "Chart. Vertical axis: ISR (%). Horizontal axis: Time (s)."
    assert (directory / "custom.pdf").read_bytes().startswith(b"%PDF")
    assert ElementTree.parse(directory / "custom.svg").getroot().tag.endswith("svg")
