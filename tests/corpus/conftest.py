import pytest

from spklib import corpus


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """Make the test's temporary directory the working directory."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def list_digests():
    """Return a function that maps each speaker of a corpus source to the digests of their recordings."""

    def list_source_digests(source):
        speakers = corpus.find_corpus(source).speakers
        return {speaker.name: [recording.digest for recording in speaker.recordings] for speaker in speakers}

    return list_source_digests


@pytest.fixture(scope="session")
def count_recordings():
    """Return a function that maps each speaker of a corpus source to the number of their recordings."""

    def count_source_recordings(source):
        return {speaker.name: len(speaker.recordings) for speaker in corpus.find_corpus(source).speakers}

    return count_source_recordings
