"""Display a notebook's figures and tables, and save each under its name in a run's output directory."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import matplotlib.pyplot as plt
import pandas as pd

from spklib import outputs
from spklib.display import images, show, tables


def _add_caption_number(name: str, caption: str) -> str:
    """Return `caption` prefixed with its number in the paper, if `name` is like "fig_4_5" or "mismatch_table_1"."""
    match = re.fullmatch(r"(?P<mismatch>mismatch_)?(?P<kind>fig|table)_(?P<number>[\d_]+)", name)
    if not match:
        return caption
    kind = "Figure" if match["kind"] == "fig" else "Table"
    number = match["number"].replace("_", ".")
    paper = " of the mismatch paper" if match["mismatch"] else ""
    return f"**{kind} {number}{paper}.** {caption}"


@dataclass(frozen=True)
class ReportWriter:
    """Displays figures and tables in a notebook, and saves them as files.

    Attributes
    ----------
    open_directory : callable, optional
        Returns the output directory. It is called for each save, and without it nothing is saved.
    published : outputs.Stored, optional
        The published run. Its figure or table of the same name is displayed first, and both get a label.
    corpus_description : str
        This run's speech, for that label.
    """

    open_directory: Callable[[], outputs.OutputDirectory] | None = None
    published: outputs.Stored | None = None
    corpus_description: str = ""

    @classmethod
    def from_stored(cls, stored: outputs.Stored) -> ReportWriter:
        """Return a writer that saves into the directory of `stored`, if a run created it and it is writable."""
        if not os.access(stored.path / ".spk", os.W_OK):
            return cls()
        return cls(partial(outputs.OutputDirectory, stored.path))

    def _write_files(self, contents: dict[str, bytes]) -> None:
        if self.open_directory is None:
            return
        directory = self.open_directory()
        for relative_path, content in contents.items():
            directory.write_bytes(relative_path, content)

    def _label_versions(self, relative_path: str, content: bytes) -> dict[str, bytes]:
        """Return the published run's file at `relative_path`, if any, and then `content`, each by its label."""
        if self.published is None:
            return {"": content}
        versions = {}
        published_path = self.published.path / relative_path
        if published_path.exists():
            corpus_name = tables.escape_markdown(self.published.record["corpus"]["name"])
            versions[f"**Real speech: the published run, on {corpus_name}.**"] = published_path.read_bytes()
        versions[f"**This run, on {self.corpus_description}.**"] = content
        return versions

    def save_figure(self, name: str, caption: str) -> bytes:
        """Save the current figure as figures/<name>.png, .pdf and .svg, close it, and return the PNG."""
        contents = images.render_all_formats(_add_caption_number(name, caption))
        plt.close()
        self._write_files({f"figures/{name}.{suffix}": content for suffix, content in contents.items()})
        return contents["png"]

    def figure(self, name: str, caption: str) -> None:
        """Save the current figure as `save_figure` does, and display it above the Markdown `caption`."""
        versions = self._label_versions(f"figures/{name}.png", self.save_figure(name, caption))
        for label, png in versions.items():
            if label:
                show.display_markdown(label, role="label")
            show.display_image(png)
            stored_caption, _ = images.read_png_metadata(png)
            show.display_markdown(stored_caption, role="caption", name=name)

    def table(
        self, name: str, table: pd.DataFrame, caption: str, digits: int = 1, shown: pd.DataFrame | None = None
    ) -> None:
        """Save a table as tables/<name>.csv, .md and .tex, and display it.

        Parameters
        ----------
        name : str
            The stem of the file names.
        table : pandas.DataFrame
            The CSV file holds its unrounded values, with three columns for a column of Estimates.
        caption : str
            In Markdown.
        digits : int, optional
            The number of decimals that are displayed.
        shown : pandas.DataFrame, optional
            Replaces `table` in the notebook, the Markdown file and the LaTeX file.
        """
        self._write_files({f"tables/{name}.csv": outputs.tables.format_csv(outputs.tables.flatten_table(table))})
        self.write_formatted_table(name, table if shown is None else shown, caption, digits)

    def write_formatted_table(self, name: str, table: pd.DataFrame, caption: str, digits: int = 1) -> None:
        """Save `table` as tables/<name>.md and .tex with `digits` decimals, and display it below `caption`."""
        markdown = f"{_add_caption_number(name, caption)}\n\n{tables.format_markdown(table, digits)}\n".encode()
        latex = tables.format_latex(table, caption, f"tab:{name}", digits).encode()
        self._write_files({f"tables/{name}.md": markdown, f"tables/{name}.tex": latex})
        for label, content in self._label_versions(f"tables/{name}.md", markdown).items():
            show.display_markdown(f"{label} {content.decode()}".strip(), role="table", name=name)
