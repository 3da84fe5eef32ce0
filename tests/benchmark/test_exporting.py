"""Test `benchmark.export` and `spk export`."""

import struct
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from spklib import InputError, benchmark, demo, features
from spklib.cli import main
from spklib.corpus import Recording
from spklib.engine.speech import Speech
from spklib.systems import People, neural


def test_export_writes_features_under_their_ids(voxceleb_pairs):
    enrolment_id, _ = voxceleb_pairs[0]
    assert main(["export", "vox/test/wav", "--what", "acw", "--out", "acw.npz"]) == 0
    with np.load("acw.npz") as archive:
        assert len(archive) == 12
        assert_array_equal(archive[enrolment_id], features.extract(demo.utterance(0, 0), "acw"))


def test_export_writes_embeddings_as_kaldi_archive(voxceleb_pairs, encoder_file):
    _, test_id = voxceleb_pairs[0]
    assert main(["export", "vox/test/wav", "--out", "vectors.ark"]) == 0
    recording_id, location = Path("vectors.scp").read_text().splitlines()[1].split()
    assert recording_id == test_id
    entry = Path("vectors.ark").read_bytes()[int(location.rpartition(":")[2]) :]
    assert struct.unpack("<5sbi", entry[:10]) == (b"\0BFV ", 4, 192)
    models = People({"exported": (np.frombuffer(entry, "<f4", 192, 10),)})
    test = Speech((Recording("", "test", samples=demo.utterance(0, 1)),))
    assert neural.load_pretrained().score(models, [test])[0, 0] > 0.95


def test_export_requires_side_of_two_sided_call(tmp_path, call_sides):
    output_path = tmp_path / "mfcc.npz"
    with pytest.raises(InputError, match="call.wav: .*side"):
        benchmark.export(tmp_path, output_path, "mfcc")
    benchmark.export(tmp_path, output_path, "mfcc", side="right")
    with np.load(output_path) as archive:
        assert_array_equal(archive["tests/call.wav"], features.extract(call_sides["right"], "mfcc"))
