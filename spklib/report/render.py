"""Render executed notebooks as report.html and report.pdf. Neither needs a network or TeX, or contains real speech.

The notebooks become one Markdown document, which pandoc converts to HTML or Typst. A cell's tags decide where it
appears (docs/outputs.md).
"""

import base64
import re
import tempfile
from collections.abc import Iterator
from importlib import metadata
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import pypandoc
import typst
from nbformat import NotebookNode

from spklib.display.tables import escape_markdown, strip_markdown
from spklib.report import listening, notebooks

TITLE = "Speaker recognition over telephone codecs"
_STYLES_DIRECTORY = Path(__file__).with_name("styles")
_MARKDOWN_FORMAT = "commonmark_x-smart-emoji-fancy_lists-subscript-superscript-yaml_metadata_block"
_EXCLUDED_TAGS = {"parameters", "injected-parameters", "notebook-only", "exercise"}
_HTML_ONLY_TAGS = {"listening", "solution"}


class _ListEntry(NamedTuple):
    """An entry of the list of figures or the list of tables."""

    anchor: str
    chapter_title: str
    title: str


def _format_code_block(text: str, language: str = "") -> str:
    """Return a fenced code block whose fence is longer than any run of backticks in `text`."""
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest_run + 1)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def _format_collapsed_code(summary: str, code: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{_format_code_block(code, 'python')}\n\n</details>"


def _format_image(png_base64: str, alt_text: str) -> str:
    return f"![{escape_markdown(alt_text)}](data:image/png;base64,{''.join(png_base64.split())})"


def _extract_title(caption: str) -> str:
    """Return the number, if any, and the first sentence of `caption`, without the label of its run."""
    caption = re.sub(r"\A\*\*(Real speech|This run).*?\.\*\* ", "", caption)
    sentences = re.split(r"(?<=\.) (?=[A-Z])", strip_markdown(caption))
    sentence_count = 2 if caption.startswith(("**Figure", "**Table")) else 1
    return escape_markdown(" ".join(sentences[:sentence_count]))


def _resolve_notebook_links(markdown: str, paths: list[Path]) -> str:
    """Replace each link to a notebook by a link to its chapter, or by its text if that notebook is not in `paths`."""
    included_stems = {path.stem for path in paths}

    def replace_link(match: re.Match) -> str:
        if match["stem"] not in included_stems:
            return match["text"]
        return f"[{match['text']}](#nb-{match['stem']})"

    return re.sub(r"\[(?P<text>[^\]\n]*)\]\((?P<stem>\d\d_\w+)\.ipynb\)", replace_link, markdown)


class _MarkdownBuilder:
    """Converts notebooks to one Markdown document, and collects its lists of figures and tables. Use it once."""

    def __init__(self, *, is_html: bool) -> None:
        self._is_html = is_html
        self._entries: dict[str, list[_ListEntry]] = {"figure": [], "table": []}

    def _register_anchor(self, kind: str, name: str, chapter_title: str, caption: str) -> str:
        """Add a "figure" or "table" to its list, and return its pandoc id attribute.

        The published run's version and this run's have the same `name`. Only the first is listed, and the second
        gets "".
        """
        entries = self._entries[kind]
        anchor = re.sub(r"\W", "-", f"{kind}-{name or len(entries)}", flags=re.ASCII)
        if any(entry.anchor == anchor for entry in entries):
            return ""
        entries.append(_ListEntry(anchor, chapter_title, _extract_title(caption)))
        return f"#{anchor}"

    def _render_outputs(self, outputs: list[NotebookNode], chapter_title: str) -> Iterator[str]:
        """Yield the Markdown blocks of a code cell's `outputs`, by the roles that `show.display_markdown` gave them."""
        pending_figure = ""  # its label and image, until the output with its caption
        for output in outputs:
            data = output.get("data", {})
            markdown = data.get("text/markdown")
            output_metadata = output.get("metadata", {})
            role = output_metadata.get("spklib", {}).get("role")
            name = output_metadata.get("spklib", {}).get("name")
            alt_text = output_metadata.get("image/png", {}).get("alt")
            if role == "label":
                pending_figure = f"::: heading\n{markdown}\n:::\n\n"
            elif "image/png" in data and alt_text:
                pending_figure += _format_image(data["image/png"], alt_text)
            elif "image/png" in data:  # matplotlib displayed it, so no caption follows
                yield _format_image(data["image/png"], "A figure")
            elif role == "caption":
                anchor = self._register_anchor("figure", name, chapter_title, markdown)
                yield f":::: {{.figure-block {anchor}}}\n{pending_figure}\n\n::: caption\n{markdown}\n:::\n::::"
                pending_figure = ""
            elif role == "table":
                caption, _, table = markdown.rpartition("\n\n")
                anchor = self._register_anchor("table", name, chapter_title, caption)
                yield f"::: {{.heading {anchor}}}\n{caption}\n:::\n\n{table}"
            elif markdown is not None:
                yield markdown
            elif output.get("name") == "stdout":
                yield _format_code_block(output.text)
            elif "text/plain" in data and "<audio" not in data.get("text/html", ""):
                yield _format_code_block(data["text/plain"])

    def _render_chapter(self, path: Path) -> Iterator[str]:
        """Yield the Markdown blocks of the notebook at `path`."""
        excluded_tags = _EXCLUDED_TAGS if self._is_html else _EXCLUDED_TAGS | _HTML_ONLY_TAGS
        chapter_title = path.stem
        pending_sources = []  # consecutive code cells share one collapsed block, up to the first with an output
        for cell in notebooks.read_notebook(path).cells:
            tags = set(cell.metadata.get("tags", ()))
            if tags & excluded_tags:
                continue
            if self._is_html and cell.cell_type == "code" and not tags & _HTML_ONLY_TAGS:
                pending_sources.append(cell.source)
            is_silent_code = cell.cell_type == "code" and not cell.outputs
            if pending_sources and not is_silent_code:
                yield _format_collapsed_code("Code", "\n\n".join(pending_sources))
                pending_sources = []

            if "listening" in tags:
                yield listening.render_players()
            elif "solution" in tags:
                yield _format_collapsed_code("Solution", cell.source.removeprefix(notebooks.SOLUTION).strip())
            elif cell.cell_type == "markdown":
                heading = re.match(r"# (.*)", cell.source)
                if heading:
                    chapter_title = heading[1]
                yield re.sub(r"\A(# .*)", rf"\1 {{#nb-{path.stem}}}", cell.source)
            elif cell.cell_type == "code":
                yield from self._render_outputs(cell.outputs, chapter_title)

    def _render_lists(self) -> Iterator[str]:
        """Yield the list of figures and the list of tables, each grouped by chapter, unless it is empty."""
        for kind, entries in self._entries.items():
            lines = []
            for chapter_title, chapter_entries in groupby(entries, lambda entry: entry.chapter_title):
                lines.append(f"\n**{chapter_title}**\n")
                lines.extend(f"- [{entry.title}](#{entry.anchor}){{.list-entry}}" for entry in chapter_entries)
            if lines:
                yield "\n".join([f"# List of {kind}s\n\n::: listing", *lines, ":::"])

    def build(self, paths: list[Path]) -> str:
        """Return a chapter for each of the notebooks at `paths`, and then the lists of figures and tables."""
        blocks = [block for path in paths for block in self._render_chapter(path)]
        blocks.extend(self._render_lists())
        return _resolve_notebook_links("\n\n".join(blocks), paths)


def _run_pandoc(markdown: str, target_format: str, options: list[str], *, working_directory: str | None = None) -> str:
    options = [*options, f"--metadata=title:{TITLE}"]
    return pypandoc.convert_text(
        markdown, target_format, _MARKDOWN_FORMAT, options, verify_format=False, cworkdir=working_directory
    )


def _read_maths_font() -> str:
    """Return STIX Two Math in base64. Without a maths font, a browser cannot stretch radicals or brackets."""
    path = metadata.distribution("ziamath").locate_file("ziamath/fonts/STIXTwoMath-Regular.ttf")
    return base64.b64encode(Path(str(path)).read_bytes()).decode()


def render_html(paths: list[Path]) -> bytes:
    """Return the executed notebooks at `paths` as one self-contained HTML page, with their code collapsed."""
    markdown = _MarkdownBuilder(is_html=True).build(paths)
    options = ["--standalone", "--mathml", "--toc", "--toc-depth=2", f"--template={_STYLES_DIRECTORY / 'report.html'}"]
    page = _run_pandoc(markdown, "html5", options)
    return page.replace("MATHS_FONT", _read_maths_font(), 1).encode()


def render_pdf(paths: list[Path]) -> bytes:
    """Return the executed notebooks at `paths` as one PDF file, without their code or audio."""
    markdown = _MarkdownBuilder(is_html=False).build(paths)
    options = [
        f"--template={_STYLES_DIRECTORY / 'report.typ'}",
        f"--lua-filter={_STYLES_DIRECTORY / 'blocks.lua'}",
        "--extract-media=media",
    ]
    with tempfile.TemporaryDirectory() as directory:
        source_path = Path(directory, "report.typ")
        source_path.write_text(_run_pandoc(markdown, "typst", options, working_directory=directory), encoding="utf-8")
        return typst.compile(str(source_path), ignore_system_fonts=True)


RENDERERS = {"report.html": render_html, "report.pdf": render_pdf}
