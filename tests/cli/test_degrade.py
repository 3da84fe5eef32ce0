import numpy as np
import pytest
import soundfile
from numpy.testing import assert_array_equal

from spklib import Channel, audio, demo
from spklib._utils import parallel
from spklib.cli import main


def run_degrade(*arguments):
    return main(["degrade", *map(str, arguments)])


@pytest.mark.parametrize("band", ["telephone", "300-3400", "300,3400 Hz"])
def test_degrade_parses_band(voice, tmp_path, band):
    audio.save(tmp_path / "in.wav", voice)
    assert run_degrade(tmp_path / "in.wav", tmp_path / "out.wav", "--band", band) == 0
    assert_array_equal(audio.load(tmp_path / "out.wav"), Channel(band=(300, 3400))(voice).audio)


def test_degrade_mirrors_directory_through_channel(voices, tmp_path):
    assert run_degrade(voices, tmp_path / "calls", "--codec", "g729", "--loss", 5) == 0
    channel = Channel("g729", loss_pct=5)
    for number in range(10):
        name = f"s1/u{number}.wav"
        assert_array_equal(audio.load(tmp_path / "calls" / name), channel(audio.load(voices / name)).audio)


def test_degrade_requires_overwrite_after_options_change(voices, tmp_path, capsys):
    arguments = [voices / "s0", tmp_path / "calls", "--codec", "g729", "--loss", 5]
    assert run_degrade(*arguments) == 0
    assert run_degrade(*arguments, "--seed", 1) == 2
    assert "--overwrite" in capsys.readouterr().err


def test_degrade_rejects_output_inside_input(voices):
    assert run_degrade(voices, voices / "inside", "--codec", "g729") == 2
    assert not (voices / "inside").exists()


def test_degrade_rejects_input_below_codec_rate(voice, tmp_path, capsys):
    audio.save(tmp_path / "in.wav", voice)
    assert run_degrade(tmp_path / "in.wav", tmp_path / "out.flac", "--codec", "g722") == 2
    assert "16000 Hz or more" in capsys.readouterr().err
    assert not (tmp_path / "out.flac").exists()


def test_degrade_writes_at_wideband_codec_rate(voice, tmp_path):
    audio.save(tmp_path / "in.wav", voice, 16000)
    assert run_degrade(tmp_path / "in.wav", tmp_path / "out.flac", "--codec", "g722", "--snr", 10) == 0
    output_info = soundfile.info(tmp_path / "out.flac")
    assert output_info.samplerate == 16000
    assert output_info.frames == len(voice)


def test_degrade_resumes_after_interrupt(voices, tmp_path, monkeypatch, capsys):
    arguments = [voices, tmp_path / "calls", "--snr", 10]
    save_audio = audio.save
    saved_paths = []

    def save_until_interrupt(path, *save_arguments, **options):
        if len(saved_paths) >= 30:
            raise KeyboardInterrupt
        save_audio(path, *save_arguments, **options)
        saved_paths.append(path)

    with monkeypatch.context() as patch, parallel.limit_workers(1):
        patch.setattr(audio, "save", save_until_interrupt)
        assert run_degrade(*arguments) == 130
    inodes = [path.stat().st_ino for path in saved_paths]
    assert run_degrade(*arguments) == 0
    assert "Wrote 50 recordings" in capsys.readouterr().out
    assert [path.stat().st_ino for path in saved_paths] == inodes
    assert len(list(tmp_path.glob("calls/*/*"))) == 80


def test_degrade_requires_overwrite_after_input_or_output_changes(voices, tmp_path, capsys):
    arguments = [voices / "s0", tmp_path / "calls", "--snr", 10]
    assert run_degrade(*arguments) == 0
    output_path = tmp_path / "calls/u0.wav"
    with soundfile.SoundFile(output_path) as file:
        comment = file.comment
    audio.save(output_path, demo.utterance(50, 0), comment=comment)
    audio.save(voices / "s0/u1.wav", demo.utterance(51, 0))
    assert run_degrade(*arguments) == 2
    assert capsys.readouterr().err.count("exists") == 2
    assert run_degrade(*arguments, "--overwrite") == 0
    assert "Wrote 2 recordings" in capsys.readouterr().out


def test_degrade_keeps_both_sides_and_both_files_of_one_stem(voice, tmp_path):
    other_voice = np.resize(demo.utterance(4, 0), len(voice))
    audio.save(tmp_path / "in/call.wav", np.column_stack([voice, other_voice]))
    audio.save(tmp_path / "in/call.flac", other_voice)
    assert run_degrade(tmp_path / "in", tmp_path / "out", "--codec", "g729") == 0
    channel = Channel("g729")
    assert_array_equal(audio.load(tmp_path / "out/call.wav", side="left"), channel(voice).audio)
    assert_array_equal(audio.load(tmp_path / "out/call.wav", side="right"), channel(other_voice).audio)
    assert_array_equal(audio.load(tmp_path / "out/call.flac.wav"), channel(other_voice).audio)
