"""Find the recordings of a corpus in any supported layout, and split its speakers (data/README.md)."""

from spklib.corpus.model import Corpus, Recording, Speaker
from spklib.corpus.sources import find_corpus
from spklib.corpus.splits import UTTERANCE_COUNT, SpeakerSplit, build_mismatch_split, build_thesis_split

__all__ = [
    "UTTERANCE_COUNT",
    "Corpus",
    "Recording",
    "SpeakerSplit",
    "Speaker",
    "find_corpus",
    "build_mismatch_split",
    "build_thesis_split",
]
