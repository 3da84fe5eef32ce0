"""Test `benchmark.evaluate` and `spk evaluate`."""

import json
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from spklib import InputError, benchmark
from spklib.cli import main

# The measures of log-likelihood ratios that are Gaussian with d' = 2: 100 Φ(-1), and Cllr's integral.
TRUE_EER_PCT = 15.87
TRUE_CLLR = 0.514


@pytest.mark.parametrize(
    ("scores", "key", "message"),
    [
        ("a b 1\na c 2", None, "pass the trial list as --key"),
        ("a b 1\na c nan\nb c 3", "a b target", "line 2: 'nan' is not a finite number"),
        ("a b 1\na c\nb c 3", "a b target", "line 2: 2 fields"),
        ("a b 1\na b 2", "a b target", "line 2: a b has another score"),
        ("a b 1", "1 a b\n0 a c", "no score for 1 trials.*a c, on line 2"),
        ("a b 1\na c 2", "a b targte\na c target\nb c nontarget", "line 1: 'targte' is not target"),
        ("a b 1\na c 2", "1 a b\n1 a c", "both target and non-target trials"),
        ("a b target\na c nontarget", None, "is not a score"),
        ("1 a b\n0 a c", "1 a b\n0 a c", "it is a trial list"),
        ("a b 2\na c 3", "1 a b\n0 a c\n0 a b", "a b is both target and nontarget"),
        ("", None, "is empty"),
    ],
)
def test_evaluate_reports_invalid_file_and_line(tmp_path, scores, key, message):
    (tmp_path / "scores").write_text(scores)
    (tmp_path / "key").write_text(key or "")
    with pytest.raises(InputError, match=message):
        benchmark.evaluate(tmp_path / "scores", key and tmp_path / "key")


@pytest.mark.parametrize(
    ("ids_template", "speaker_source"), [("id{0}/v/0.wav id{1}/v/{2}.wav", "start"), ("m{0} t{1}x{2}", "link")]
)
def test_evaluate_infers_speakers_and_covers_true_rates(tmp_path, monkeypatch, capsys, ids_template, speaker_source):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    key_lines = []
    score_lines = []
    for enrolment_speaker, test_speaker in product(range(40), repeat=2):
        is_target = enrolment_speaker == test_speaker
        for test_index in range(100 if is_target else 4):
            ids = ids_template.format(enrolment_speaker, test_speaker, test_index)
            key_lines.append(f"{int(is_target)} {ids}\n")
            score_lines.append(f"{ids} {rng.normal(2 if is_target else -2, 2)}\n")
    Path("key").write_text("".join(key_lines))
    Path("scores").write_text("".join(["x y 0\n", *reversed(score_lines)]))

    assert main(["evaluate", "scores", "--key", "key", "--format", "json", "--plot", "det.png"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["speakers"] == 40
    assert result["unused_scores"] == 1
    assert result["targets"] == 4000
    assert speaker_source in result["speakers_from"]
    assert result["eer_pct"] - 2 < result["eer_pct_low"] < TRUE_EER_PCT
    assert TRUE_EER_PCT < result["eer_pct_high"] < result["eer_pct"] + 2
    assert result["cllr_low"] < TRUE_CLLR < result["cllr_high"]
    assert result["min_cllr"] < result["cllr"]
    assert Path("det.png").read_bytes().startswith(b"\x89PNG")
