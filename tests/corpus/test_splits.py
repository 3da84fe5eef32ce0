import pytest

from spklib import InputError, corpus
from spklib.corpus import Corpus, Recording, Speaker

# TIMIT's documentation gives 38, 76 and 76 speakers in the first three regions of TRAIN, 462 in all, and 168 in TEST.
TIMIT_SUBSETS = ["train/dr1"] * 38 + ["train/dr2"] * 76 + ["train/dr3"] * 76 + ["train/dr4"] * 272 + ["test/dr1"] * 168


def build_timit(*, utterance_count=10):
    """Return a corpus without audio that has TIMIT's number of speakers in each subset."""
    speakers = [
        Speaker(str(index), (Recording(str(index), "", subset=subset),) * utterance_count)
        for index, subset in enumerate(TIMIT_SUBSETS)
    ]
    return Corpus("timit", "TIMIT", tuple(speakers))


@pytest.fixture(scope="module")
def speechocean762(shared):
    return corpus.find_corpus(shared / "speechocean762-8k")


@pytest.mark.parametrize(
    ("build_split", "enrolled_count", "background_count"),
    [(corpus.build_thesis_split, 90, 160), (corpus.build_mismatch_split, 190, 60)],
)
def test_build_split_is_disjoint_and_balanced_by_sex(speechocean762, build_split, enrolled_count, background_count):
    split = build_split(speechocean762)
    assert len(split.enrolled) == enrolled_count
    assert len(split.background) == background_count
    assert len(set(split.speakers)) == 250
    assert sum(speaker.sex == "f" for speaker in split.enrolled) == enrolled_count // 2


def test_build_thesis_split_depends_on_seed(speechocean762):
    default_split = corpus.build_thesis_split(speechocean762)
    assert corpus.build_thesis_split(speechocean762, seed=1).enrolled != default_split.enrolled


def test_build_thesis_split_enrols_train_and_uses_test_as_background_on_timit():
    timit = build_timit()
    split = corpus.build_thesis_split(timit)
    assert set(split.background) == set(timit.speakers[462:])
    assert len(set(split.enrolled) & set(timit.speakers[:462])) == 90


def test_build_mismatch_split_enrols_first_three_regions_on_timit():
    timit = build_timit()
    split = corpus.build_mismatch_split(timit)
    assert set(split.enrolled) == set(timit.speakers[:190])
    assert len(split.background) == 440


def test_build_thesis_split_lists_at_most_20_excluded_speakers():
    with pytest.raises(InputError, match="(?s)0 usable speakers, but 8 are needed.*and 610 more$") as error:
        corpus.build_thesis_split(build_timit(utterance_count=9))
    assert str(error.value).count("has 9 of the 10 utterances") == 20


def test_sessions_apart_enrols_and_tests_in_different_subdirectories(voices, start):
    for path in list(voices.glob("*/*.wav")):
        session_directory = path.parent / f"vidéo {int(path.stem[1]) % 2}"
        session_directory.mkdir(exist_ok=True)
        path.rename(session_directory / path.name)
    protocol = start(corpus=voices, sessions="apart").setup.build_protocol(range(1, 11))
    assert len(protocol) == 10
    for trials in protocol.values():
        assert {recording.session for speech in trials.enrolment for recording in speech.recordings} == {"vidéo 0"}
        assert {recording.session for speech in trials.tests for recording in speech.recordings} == {"vidéo 1"}
