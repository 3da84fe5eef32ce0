from pathlib import Path

import pytest

from spklib import InputError, audio
from spklib.corpus import listing

pytestmark = pytest.mark.usefixtures("working_directory")


def test_resolve_audio_source_rejects_segment_columns(voice):
    audio.save("call.wav", voice)
    Path("list.csv").write_text("path,start,end\ncall.wav,1,2\n")
    with pytest.raises(InputError, match="'start' selects segments"):
        listing.resolve_audio_source(Path("list.csv"))


def test_resolve_audio_source_distinguishes_paths_from_comments():
    Path("#1.flac").touch()
    Path("2.flac").touch()
    Path("list.txt").write_text("# calls\n#Monday\n#1.flac\n#2.flac\n# 3.flac\n#4.flac\nrecording 5, left.wav\n")
    paths = listing.resolve_audio_source(Path("list.txt"))
    assert [path.name for path in paths] == ["#1.flac", "#4.flac", "recording 5, left.wav"]


def test_resolve_audio_source_matches_paths_in_either_unicode_form(voice):
    audio.save("Zo\u00eb.wav", voice)
    Path("list.csv").write_text("path,speaker,sex\nZoe\u0308.wav,zoe,F.\n", encoding="utf-8")
    [path] = listing.resolve_audio_source(Path("list.csv"))
    assert path.samefile("Zo\u00eb.wav")
