"""Settings for the tests and for nbval, which compares every stored output of the notebooks with a fresh one."""

import os
import tempfile
from functools import partial
from pathlib import Path

import nbval.kernel
import pytest

from tests.notebook_outputs import Output

_runs = tempfile.TemporaryDirectory(prefix="spklib-runs-")
os.environ |= {"TQDM_DISABLE": "1", "SPKLIB_RUNS": _runs.name, "JUPYTER_DATA_DIR": f"{_runs.name}/jupyter"}
os.environ.pop("SPKLIB_ENCODER", None)  # the tests that need it ask for it
os.environ["SPKLIB_CACHE"] = str(Path(__file__).parent / ".pytest_cache" / "spklib")
if os.name == "posix":  # another process can take a TCP port before a kernel binds it
    nbval.kernel.KernelManager = partial(nbval.kernel.KernelManager, transport="ipc", ip=f"{_runs.name}/kernel")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Give nbval our comparison, and run the demo's frozen results last, when the notebooks have filled the cache."""
    items.sort(key=lambda item: item.path.name == "test_demo_results.py")
    for item in items:
        if type(item).__name__ == "IPyNbCell":
            item.sanitize = lambda value: Output(value) if isinstance(value, str) else value
