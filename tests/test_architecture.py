"""The package's imports follow its layers, and load nothing heavy before it is needed."""

import ast
import subprocess
import sys

import pytest

from spklib._utils import source

LAYERS = [
    "errors",
    "_utils",
    "audio",
    "demo dsp",
    "corpus codecs",
    "channels enhance features gmm",
    "fusion metrics",
    "engine",
    "systems",
    "gallery",
    "studies benchmark",
    "outputs",
    "analysis",
    "display",
    "run teaching",
    "report",
    "cli",
    "__init__ __main__",
]


@pytest.fixture(scope="module")
def internal_imports():
    """Return the (importing file, imported module or object) pairs of the package, as paths from it."""
    pairs = []
    for path in source.PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "spklib":
                module_parts = node.module.split(".")[1:]
                relative_path = path.relative_to(source.PACKAGE).as_posix()
                pairs += [(relative_path, "/".join([*module_parts, alias.name])) for alias in node.names]
    return pairs


def get_top_module(path):
    return path.split("/")[0].removesuffix(".py")


def list_loaded_modules(program):
    command = [sys.executable, "-c", f"import sys; {program}; print(*sys.modules)"]
    return set(subprocess.check_output(command, text=True, timeout=300).split())


def test_modules_import_only_from_lower_layers(internal_imports):
    layer_indices = {name: index for index, layer in enumerate(LAYERS) for name in layer.split()}
    for path, imported in internal_imports:
        if get_top_module(path) != get_top_module(imported):
            assert layer_indices[get_top_module(imported)] < layer_indices[get_top_module(path)], (path, imported)


def test_cached_code_imports_nothing_outside_the_cache_key(internal_imports):
    uncached_paths = tuple(path.removesuffix(".py") for path in source.UNCACHED_PATHS)
    for path, imported in internal_imports:
        if not path.startswith(uncached_paths):
            assert not f"{imported}/".startswith(uncached_paths), (path, imported)


@pytest.mark.parametrize("path", source.UNCACHED_PATHS)
def test_uncached_path_exists(path):
    assert (source.PACKAGE / path).exists()


def test_study_loads_no_plotting_library():
    program = "import spklib; spklib.start(corpus='demo:8', mixtures=2).study('thesis', trial=1, test_codec='clean')"
    assert list_loaded_modules(program) & {"matplotlib", "seaborn", "librosa", "statsmodels"} == set()


def test_help_loads_no_numerical_library():
    program = "import contextlib, spklib.cli\nwith contextlib.suppress(SystemExit): spklib.cli.main(['--help'])\npass"
    assert list_loaded_modules(program) & {"numpy", "pandas"} == set()
