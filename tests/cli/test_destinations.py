"""Test that commands validate their output paths first, and replace no file without --overwrite."""

import os
from pathlib import Path

import pytest

from spklib import audio, demo
from spklib.cli import destinations, main


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "command",
    [
        "enrol calls --name x --models file/m.npz",
        "calibrate calls --models file/m.npz",
        "init file/notebooks",
        "degrade calls file/out --snr 5",
        "run --out file/run",
        "score missing --audio calls --out file/s",
        "export calls --what mfcc --out file/x.npz",
        "evaluate missing --plot file/det.png",
    ],
)
def test_command_rejects_unwritable_output_before_reading_inputs(capsys, command):
    Path("calls").mkdir()
    Path("calls/a.wav").write_text("not audio")
    Path("file").touch()
    assert main(command.split()) == 2
    assert "cannot be written" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "output_name"),
    [("score trials --audio calls --system robust --out", "out.txt"), ("evaluate scores --plot", "out.png")],
)
def test_command_keeps_file_created_after_validation(monkeypatch, capsys, command, output_name):
    """Another command with the same output path finishes while this one is working."""
    validate_output_path = destinations.validate_output_path

    def validate_then_create_file(path, **options):
        validate_output_path(path, **options)
        path.write_bytes(b"other output")

    monkeypatch.setattr(destinations, "validate_output_path", validate_then_create_file)
    audio.save("calls/a.wav", demo.utterance(0, 0))
    Path("trials").write_text("a.wav a.wav\n")
    Path("scores").write_text("0.5 target\n0.1 nontarget\n")
    arguments = [*command.split(), output_name]

    assert main(arguments) == 2
    assert f"{output_name}: exists" in capsys.readouterr().err
    assert Path(output_name).read_bytes() == b"other output"
    assert main([*arguments, "--overwrite"]) == 0
    assert Path(output_name).read_bytes() != b"other output"


def test_run_does_not_replace_its_source_notebooks(capsys):
    assert main(["init", "notebooks"]) == 0
    assert main(["run", "--out", ".", "--notebooks", "notebooks"]) == 2
    assert "would replace" in capsys.readouterr().err
    assert os.listdir() == ["notebooks"]
