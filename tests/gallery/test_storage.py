"""Test that the gallery files of all releases open, and that saving loses nothing."""

import json
import math
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from spklib import Channel, Gallery, InputError, demo
from spklib.dsp import vad
from spklib.gallery import storage

DATA_DIRECTORY = Path(__file__).parents[1] / "data"


def read_expected_scores(name):
    return json.loads((DATA_DIRECTORY / f"{name}.json").read_text("utf-8"))


@pytest.mark.parametrize("system_name", ["robust", "neural"])
@pytest.mark.parametrize("is_saved_again", [False, True])
def test_format_2_opens_whole_with_released_scores(system_name, is_saved_again, request, tmp_path):
    """Release 0.2.0 wrote these files and scores. It enrolled utterances 0 to 2 of the demo voices 100 to 102."""
    if system_name == "neural":
        request.getfixturevalue("encoder_file")
    expected = read_expected_scores(f"gallery-format-2-{system_name}")
    gallery = Gallery.load(DATA_DIRECTORY / f"gallery-format-2-{system_name}.npz")
    if is_saved_again:
        gallery.save(tmp_path / "speakers.npz")
        gallery = Gallery.load(tmp_path / "speakers.npz")
    test_samples = demo.utterance(100, 9)

    assert gallery.names == ["voice 0", "Zoë", "007"]
    assert gallery.identify(test_samples).scores == pytest.approx(expected["calibrated"], abs=5e-3)
    gallery.calibration = None
    assert gallery.identify(test_samples, 0).scores == pytest.approx(expected["raw"], rel=1e-3, abs=1e-3)
    assert gallery.enrol("Zoë", demo.utterance(101, 2)) == 0
    assert gallery.enrol("Zoë", demo.utterance(101, 3)) == 1


@pytest.mark.parametrize("name", ["gallery-format-1", "gallery-format-2-from-format-1"])
def test_format_1_keeps_raw_scores_and_gains_calibration(name, monkeypatch):
    monkeypatch.setattr(vad, "extract_speech", lambda samples: samples)  # Format 1 was scored without speech detection.
    raw_scores = read_expected_scores("gallery-format-1")
    gallery = Gallery.load(DATA_DIRECTORY / f"{name}.npz")
    test_samples = demo.utterance(0, 9)
    assert [channel.name for channel in gallery.system.channels] == ["g723_1", "g729", "amr_12k2"]
    assert gallery.enrol("voice 0", demo.utterance(0, 0)) == 0
    assert gallery.identify(test_samples).speaker == "voice 0"

    # On speech unlike its background, format 1 scores all speakers high: non-target scores on TIMIT reach 2.3 and more.
    assert gallery.calibration(np.full(10, 6.0)).max() < 0
    gallery.calibration = None
    assert gallery.identify(test_samples).scores == pytest.approx(raw_scores, abs=5e-3)


def test_migrated_gallery_keeps_removed_calibration_removed(tmp_path):
    gallery = Gallery.load(DATA_DIRECTORY / "gallery-format-1.npz")
    gallery.calibration = None
    gallery.save(tmp_path / "speakers.npz")
    assert Gallery.load(tmp_path / "speakers.npz").calibration is None


def test_stored_name_variants_open_whole_and_share_cohort():
    """The file is that of `robust`, with "Voice  0" enrolled on other utterances of "voice 0"."""
    gallery = Gallery.load(DATA_DIRECTORY / "gallery-format-2-name-variants.npz")
    test_samples = demo.utterance(100, 9)
    expected = read_expected_scores("gallery-format-2-robust")["calibrated"]["voice 0"]
    assert gallery.names == ["voice 0", "Zoë", "007", "Voice  0"]
    assert gallery.verify("voice 0", test_samples).scores["voice 0"] == pytest.approx(expected, abs=5e-3)
    with pytest.raises(InputError, match="could be any of the enrolled names"):
        gallery.remove("VOICE 0")
    gallery.remove("voice 0")
    assert gallery.verify("VOICE 0", test_samples, -math.inf).speaker == "Voice  0"


@pytest.fixture
def path(tmp_path):
    """Return the path of a small gallery with the speakers "voice 0", "Zoë" and "007"."""
    return Path(shutil.copyfile(DATA_DIRECTORY / "gallery-format-2-robust.npz", tmp_path / "speakers.npz"))


def test_fingerprints_are_saved_and_added_to_old_recordings(path):
    gallery = Gallery.load(path)
    gallery.enrol("007", demo.utterance(102, 1))
    gallery.enrol("new", demo.utterance(0, 0))
    gallery.save(path)
    gallery = Gallery.load(path)
    assert gallery.enrol("new", Channel("g711u")(demo.utterance(0, 0)).audio) == 0
    with pytest.raises(InputError, match="already enrolled as 007"):
        gallery.enrol("new", Channel("g711u")(demo.utterance(102, 1)).audio)


def test_save_merges_changes_made_since_load(path):
    first = Gallery.load(path)
    second = Gallery.load(path)
    first.enrol("first", demo.utterance(0, 0))
    first.enrol("Zoë", demo.utterance(101, 3))
    first.remove("007")
    first.calibration = replace(first.calibration, offset=1)
    first.save(path)
    second.enrol("second", demo.utterance(1, 0))
    second.remove("voice 0")
    second.save(path)
    second.save(path)

    first.enrol("second", demo.utterance(1, 0))
    first.remove("voice 0")
    merged = Gallery.load(path)
    assert merged.names == ["Zoë", "first", "second"]
    assert merged.identify(demo.utterance(101, 9)) == first.identify(demo.utterance(101, 9))


def test_concurrent_saves_keep_every_speaker(path):
    galleries = [Gallery.load(path) for _ in range(4)]
    for index, gallery in enumerate(galleries):
        gallery.enrol(str(index), demo.utterance(index, 0))
    with ThreadPoolExecutor(4) as executor:
        list(executor.map(lambda gallery: gallery.save(path), galleries, timeout=60))
    assert set(Gallery.load(path).names) == {"voice 0", "Zoë", "007", "0", "1", "2", "3"}


def test_new_gallery_adds_to_existing_file_and_can_run_twice(path):
    system = Gallery.load(path).system
    for _ in range(2):
        gallery = Gallery(system)
        gallery.enrol("new", demo.utterance(0, 0))
        gallery.save(path)
        assert Gallery.load(path).names == ["voice 0", "Zoë", "007", "new"]


def test_removed_speaker_is_removed_from_older_copy(path, tmp_path):
    copy_path = shutil.copy(path, tmp_path / "copy.npz")
    gallery = Gallery.load(path)
    gallery.remove("007")
    gallery.remove("Zoë")
    gallery.enrol("renamed", demo.utterance(101, 0))
    gallery.save(copy_path)
    assert Gallery.load(copy_path).names == ["voice 0", "renamed"]


@pytest.mark.parametrize(
    ("name", "utterance", "message"),
    [("ZOË", (101, 3), "each changed the recordings of .*zoë"), ("new", (101, 0), "'new' under the name 'Zoë'")],
)
def test_save_rejects_conflicting_gallery(path, name, utterance, message):
    original_bytes = path.read_bytes()
    gallery = Gallery(Gallery.load(path).system)
    gallery.enrol(name, demo.utterance(*utterance))
    with pytest.raises(InputError, match=message):
        gallery.save(path)
    assert path.read_bytes() == original_bytes


def test_save_rejects_file_with_speakers_of_other_models(path):
    with pytest.raises(InputError, match="'voice 0' that this gallery lacks, enrolled with other models"):
        Gallery("robust").save(path)


def test_save_never_replaces_other_or_later_files(path, tmp_path, monkeypatch):
    gallery = Gallery.load(path)
    other_path = tmp_path / "other.npz"
    other_path.write_text("user data")
    with pytest.raises(InputError, match="not a file of spklib"):
        gallery.save(other_path)
    assert other_path.read_text() == "user data"
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT", storage.FORMAT + 1)
        gallery.save(path)
    with pytest.raises(InputError, match="later spklib"):
        gallery.save(path)


def test_save_creates_private_file_and_keeps_changed_mode(path, tmp_path):
    gallery = Gallery.load(path)
    new_path = tmp_path / "new.npz"
    gallery.save(new_path)
    assert stat.S_IMODE(new_path.stat().st_mode) == 0o600
    new_path.chmod(0o640)
    gallery.save(new_path)
    assert stat.S_IMODE(new_path.stat().st_mode) == 0o640


def test_save_rejects_read_only_file(path):
    original_bytes = path.read_bytes()
    path.chmod(0o400)
    with pytest.raises(InputError, match="read-only"):
        Gallery.load(path).save(path)
    assert path.read_bytes() == original_bytes


def test_load_does_not_report_unreadable_file_as_damaged(path, monkeypatch):
    def deny_access(*arguments):
        raise PermissionError

    monkeypatch.setattr(storage, "open", deny_access, raising=False)  # A file's mode would not stop root.
    with pytest.raises(InputError, match="permission denied"):
        Gallery.load(path)


def test_failed_save_keeps_old_file(path, monkeypatch):
    def write_and_fail(file, **arrays):
        file.write(b"half")
        raise OSError("no space")

    original_bytes = path.read_bytes()
    monkeypatch.setattr(np, "savez", write_and_fail)
    with pytest.raises(OSError, match="no space"):
        Gallery.load(path).save(path)
    assert path.read_bytes() == original_bytes
    assert list(path.parent.glob("*.npz")) == [path]
