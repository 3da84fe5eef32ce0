"""Test the Markdown and LaTeX tables. pandoc is the independent LaTeX parser."""

import re

import numpy as np
import pandas as pd
import pypandoc
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from spklib.display import tables


@settings(max_examples=10)
@given(st.text("x&%$#_{}[]*\\~^<>|", min_size=1, max_size=12))
@example("\\input{x} & 5%")
def test_format_latex_escapes_cells_header_and_caption(text):
    frame = pd.DataFrame({f"h{text}h": [f"q{text}q"]})
    latex = tables.format_latex(frame, tables.escape_markdown(f"c{text}c"), "tab:a")
    plain_text = pypandoc.convert_text(latex, "plain", "latex", ["--wrap=none"])
    assert f"q{text}q" in plain_text
    assert f"h{text}h" in plain_text
    assert f"c{text}c" in plain_text


def test_format_latex_replaces_characters_that_pdflatex_misreads():
    latex = tables.format_latex(pd.DataFrame({"Name": ["[a] → b"], "Gain": [-1.0]}), "A table.", "tab:a")
    assert r"{[}a{]} $\rightarrow$ b & $-$1.0 \\" in latex


def test_format_latex_fits_longest_word_in_each_column_of_wide_table():
    frame = pd.DataFrame({"Claim": ["a b " * 60], "speechocean762": ["x"], "On": ["y"]})
    latex = tables.format_latex(frame, "A table.", "tab:a")
    claim_width, corpus_width, measure_width = map(float, re.findall(r"dimexpr([\d.]+)", latex))
    assert claim_width > corpus_width > len("speechocean762") / 84 > measure_width
    assert claim_width + corpus_width + measure_width < 1
    assert latex.index(r"\begin{table}") < latex.index(r"\scriptsize") < latex.index(r"\begin{tabular}")


@pytest.mark.parametrize(("row_count", "environment"), [(35, "table"), (36, "longtable")])
def test_format_latex_selects_environment_by_row_count(row_count, environment):
    latex = tables.format_latex(pd.DataFrame({"Value": np.arange(row_count)}), "A table.", "tab:my_table")
    assert rf"\begin{{{environment}}}" in latex
    assert latex.count(r"\label{tab:my_table}") == 1


def test_format_markdown_labels_whole_utterance():
    frame = pd.DataFrame({"eer_pct": [9.0, 4.0]}, pd.Index([2.0, np.nan], name="test_duration_s"))
    assert tables.format_markdown(frame).splitlines()[2:] == ["| 2 | 9.0 |", "| whole | 4.0 |"]
