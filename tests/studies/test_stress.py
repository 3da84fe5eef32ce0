"""The wideband rows of the study `stress`."""

from spklib import audio
from spklib.engine import runner
from spklib.studies import stress, validation


def test_wideband_rows_run_on_real_16_khz_speech(build_setup, shared, encoder_file):
    setup = build_setup(corpus=shared / "timit-sample", rate=16000, stress_trials=10)
    assert validation.find_input_errors(setup, includes_sweep=False) == []
    table = runner.evaluate_rows(stress.build_rows(setup), 0, rate_hz=16000, test_codec=["clean", "amr_wb_12k65"]).table
    assert list(table.status) == ["ok"] * 8
    assert table.isr_pct.min() > 50


def test_rate_16000_rejects_narrowband_and_upsampled_speech(build_setup, voices):
    def find_first_error():
        return validation.find_input_errors(build_setup(corpus=voices, rate=16000))[0]

    assert "does not hold 16 kHz speech" in find_first_error()
    for path in voices.rglob("*.wav"):
        audio.save(path, audio.resample(audio.load(path), 8000, 16000), 16000)
    assert "does not hold 16 kHz speech" in find_first_error()
