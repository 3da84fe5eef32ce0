"""Tests of what `spk check` and `spk run` report about a corpus."""

import numpy as np
import soundfile

from spklib import audio, demo
from spklib.cli import main


def test_run_lists_every_input_error_before_computing(voices, cache, capsys):
    (voices / "s0/u0.wav").write_bytes(b"")
    (voices / "s1/u1.wav").write_bytes((voices / "s1/u1.wav").read_bytes()[:9000])
    audio.save(voices / "s2/u2.wav", np.zeros(8000))
    audio.save(voices / "s3/u3.wav", np.linspace(0, 1, 500))
    soundfile.write(voices / "s4/u4.wav", np.full(8000, np.inf), 8000, "FLOAT")
    soundfile.write(voices / "s5/u5.wav", audio.load(voices / "s6/u6.wav"), 8000, "FLOAT")
    output_directory = voices.parent / "out"
    assert main(["run", "--corpus", str(voices), "--out", str(output_directory), "-p", "mixtures", "8000"]) == 2
    message = capsys.readouterr().err
    assert "u0.wav: the file is empty" in message
    assert "u1.wav: truncated" in message
    assert "u2.wav: silent" in message
    assert "u3.wav: lasts" in message
    assert "u4.wav: holds NaN" in message
    assert "the same recording as" in message
    assert "mixtures=8000: more mixtures than" in message
    assert [path.name for path in (cache / "stages").iterdir()] == ["summarise_batch"]
    assert not output_directory.exists()


def test_check_names_excluded_speaker_and_reason(voices, capsys):
    audio.save(voices / "short/u0.wav", demo.utterance(20, 0))
    assert main(["check", str(voices), "-p", "mixtures", "8"]) == 0
    assert "left out: short: has 1 of the 10 utterances" in capsys.readouterr().out


def test_check_fails_with_too_few_speakers(voices, capsys):
    (voices / "s0/u0.wav").unlink()
    assert main(["check", str(voices)]) == 2
    assert "7 usable speakers, but 8 are needed" in capsys.readouterr().err
