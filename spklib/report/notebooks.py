"""Find, copy and execute the report's notebooks."""

import logging
import os
import re
import tempfile
from pathlib import Path
from typing import Any

import nbformat
import papermill
from nbformat.sign import NotebookNotary
from traitlets.config import Config

from spklib._utils import files
from spklib.display.widgets import WIDGET_MIME_TYPE
from spklib.errors import InputError, validate_choice
from spklib.studies import STUDIES

OVERVIEW = "00_overview.ipynb"
SUMMARIES = (OVERVIEW, "15_discussion.ipynb")  # they discuss a finished run, and take no parameter but `out`
SOLUTION = "# Solution: open this cell to read it."  # JupyterLab displays only the first line of a collapsed cell
# The modules that every notebook imports are never freed. Exempting them from garbage collection saves each kernel
# about a second.
_KERNEL_STARTUP_CODE = (
    "exec('import gc; gc.disable(); import seaborn, numba.np.arrayobj, spklib.run.run; gc.freeze(); gc.enable()', {})"
)


def find_notebooks(only: str | None = None, directory: Path | None = None) -> list[Path]:
    """Return the paths of the numbered notebooks, in order.

    Parameters
    ----------
    only : str, optional
        The numbers or names to select, such as "05,06". By default all.
    directory : Path, optional
        By default the directory of the bundled notebooks.

    Raises
    ------
    InputError
        If `directory` has no numbered notebook, or `only` names one that does not exist.
    """
    paths = sorted((directory or files.get_bundled_directory("notebooks")).glob("[0-9][0-9]_*.ipynb"))
    if not paths:
        raise InputError(f"{directory} has no numbered notebooks; `spk init {directory}` copies them there")
    if only is None:
        return paths
    paths_by_name: dict[str, Path] = {}
    for path in paths:
        number = path.name[:2]
        paths_by_name |= dict.fromkeys([number, str(int(number)), path.stem, path.name], path)
    selected_names = re.findall(r"[^,\s]+", only) or [only]
    for name in selected_names:
        if name not in paths_by_name:
            numbers = ", ".join(path.name[:2] for path in paths)
            raise InputError(f"--only {name!r}: no such notebook; choose from {numbers}")
    return sorted({paths_by_name[name] for name in selected_names})


def read_notebook(path: Path) -> nbformat.NotebookNode:
    """Return the notebook at `path`, in version 4 of the format."""
    return nbformat.read(path, as_version=4)


def read_study_names(path: Path) -> list[str]:
    """Return the studies that the notebook at `path` declares, in metadata like {"spklib": {"studies": ["thesis"]}}.

    Raises
    ------
    InputError
        If a study is unknown.
    """
    study_names = read_notebook(path).metadata.get("spklib", {}).get("studies", [])
    for name in study_names:
        validate_choice(f"study in {path.name}'s metadata", name, STUDIES)
    return study_names


def copy_notebook(source: Path, target: Path, *, with_solutions: bool = True) -> None:
    """Copy the bundled notebook `source` to the new file `target`, and sign it so that JupyterLab plays its audio."""
    notebook = read_notebook(source)
    if not with_solutions:
        notebook.cells = [cell for cell in notebook.cells if "solution" not in cell.metadata.get("tags", ())]
    with files.replace_atomically(target, overwrite=False) as temp_path:
        nbformat.write(notebook, temp_path)
    NotebookNotary().sign(read_notebook(target))


def get_transport_options(directory: str) -> dict[str, str]:
    """Return the KernelManager options for Unix sockets in `directory`, or none on a system without them.

    With TCP, another process can take a port between its selection and the kernel's `bind`.
    """
    if os.name != "posix":
        return {}
    return {"transport": "ipc", "ip": os.path.join(directory, "k")}


def _strip_execution_state(notebook: nbformat.NotebookNode, source_metadata: dict[str, Any]) -> None:
    """Remove papermill's metadata and the references to widgets, whose kernel has exited, from `notebook`."""
    notebook.metadata = {key: value for key, value in source_metadata.items() if key in ("kernelspec", "spklib")}
    notebook.metadata["language_info"] = {"name": "python"}
    for cell in notebook.cells:
        cell.metadata = {key: value for key, value in cell.metadata.items() if key in ("tags", "jupyter") and value}
        for output in cell.get("outputs", ()):
            output.get("data", {}).pop(WIDGET_MIME_TYPE, None)


def execute_notebook(path: Path, parameters: dict[str, Any]) -> nbformat.NotebookNode:
    """Execute the notebook at `path` with papermill's `parameters`, and return it without timings or widgets.

    Raises
    ------
    InputError
        If a cell raises. The message gives its exception and its source.
    """
    # papermill warns about every parameter that is not in the tagged cell, but `spklib.start` validates them.
    logging.getLogger("papermill").setLevel(logging.ERROR)
    try:
        with tempfile.TemporaryDirectory() as socket_directory:
            notebook = papermill.execute_notebook(
                path,
                output_path=None,
                parameters=parameters,
                kernel_name="python3",
                progress_bar=False,
                extra_arguments=["--log-level=CRITICAL", f"--IPKernelApp.exec_lines={_KERNEL_STARTUP_CODE}"],
                config=Config(KernelManager=get_transport_options(socket_directory)),
            )
    except papermill.PapermillExecutionError as error:
        raise InputError(
            f"{path.name} failed in cell {error.exec_count}: {error.ename}: {error.evalue}\n{error.source}"
        ) from error
    _strip_execution_state(notebook, read_notebook(path).metadata)
    return notebook
