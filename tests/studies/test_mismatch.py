"""Tests of the studies `mismatch` and `puzzle`."""

import pytest
from numpy.testing import assert_allclose

from spklib import Channel, InputError, gmm
from spklib.engine import runner
from spklib.studies import mismatch, puzzle


@pytest.mark.filterwarnings("ignore:.*was replaced in memory")
def test_leak_equal_speech_trains_on_as_many_frames_as_default(build_setup, cache, monkeypatch):
    setup = build_setup(corpus="demo:12")
    frame_counts = []
    monkeypatch.setattr(gmm, "train_ubm", lambda frames, *arguments, **options: frame_counts.append(len(frames)))
    for variant in ("default", "leak-equal-speech", "as-printed"):
        mismatch.build_system(setup, variant).fit(mismatch.build_background(setup, variant))
    assert frame_counts[0] == frame_counts[1]
    assert frame_counts[0] < frame_counts[2]


def test_evs_rows_are_not_run_without_its_programs(build_setup, voices, tmp_path, monkeypatch):
    monkeypatch.setenv("SPKLIB_EVS", str(tmp_path))
    table = runner.evaluate_rows(mismatch.build_rows(build_setup(corpus=voices, codecs="g711u,evs_8k")), 0).table
    has_evs = (table.enrol_codec == "evs_8k") | (table.test_codec == "evs_8k")
    assert set(table.status[has_evs]) == {"not run: EVS_cod was not found"}
    assert set(table.status[~has_evs]) == {"ok"}
    assert table.isr_pct.isna().equals(has_evs)


def test_evs_failure_names_recording(build_setup, voices, tmp_path, monkeypatch):
    monkeypatch.setenv("SPKLIB_EVS", str(tmp_path))
    for program in ("EVS_cod", "EVS_dec"):
        (tmp_path / program).write_text('#!/bin/sh\necho "cannot do $*" >&2\nexit 255\n')
        (tmp_path / program).chmod(0o755)
    speech = build_setup(corpus=voices).background[0].transmit(Channel("evs_5k9"))
    message = "u0.wav: EVS_cod failed with status 255: cannot do -q -dtx -max_band NB 5900 8"
    with pytest.raises(InputError, match=message):
        next(speech.signals())


def test_default_puzzle_variant_equals_mismatch_study(build_setup):
    setup = build_setup(corpus="demo:9", codecs=None)
    filters = {"variant": "default", "enrol_codec": "g729", "test_codec": "amr_5k9"}
    actual = runner.evaluate_rows(puzzle.build_rows(setup), 0, **filters).estimate("isr_pct")
    expected = runner.evaluate_rows(mismatch.build_rows(setup), 0, **filters).estimate("isr_pct")
    assert actual.value == pytest.approx(expected.value)
    assert_allclose(actual.draws, expected.draws, atol=1e-3)
