"""mypy sees the public API of an installed spklib."""

import pkgutil
import re
import subprocess
import sys
from importlib import import_module

import pytest

PROGRAM = """
import spklib as spk
from spklib.engine.quality import measure_distortion

run = spk.start()
spk.Gallery().identify("call.wav")
run.study("thesis").table.head()
measure_distortion(run.background[0])
spk.strat()  # error
spk.Gallery().identfy("call.wav")  # error
run.study("thesis").table.haed()  # error
spk.benchmark.evalute("scores.txt")  # error
spk.plots.det(1)  # error
measure_distortion("speech")  # error
run.evaluate_grid("duration", test_durations=[1])  # error
"""


def test_mypy_reports_each_misuse_of_the_api(project, tmp_path):
    program_path = tmp_path / "program.py"
    program_path.write_text(PROGRAM)
    command = [sys.executable, "-m", "mypy", program_path]
    output = subprocess.run(command, cwd=project, capture_output=True, text=True, timeout=600).stdout
    actual_lines = {int(number) for number in re.findall(r"program.py:(\d+): error", output)}
    expected_lines = {number for number, line in enumerate(PROGRAM.split("\n"), start=1) if line.endswith("# error")}
    assert actual_lines == expected_lines, output


@pytest.mark.parametrize("package_name", ["spklib", "spklib.analysis", "spklib.display", "spklib.report"])
def test_stub_lists_every_public_submodule(package_name):
    package = import_module(package_name)
    module_names = {module.name for module in pkgutil.iter_modules(package.__path__)}
    assert {name for name in module_names if not name.startswith("_")} <= set(package.__all__)
