"""Train the background model of `robust` that ships with spklib: train_background.py SPEECHOCEAN762 LIBRISPEECH."""

import sys

from spklib import corpus
from spklib.corpus import readers
from spklib.engine.speech import group_utterances
from spklib.gallery import Gallery, pretrained
from spklib.systems import Robust, robust, subsystems

CREDIT = (
    "Trained on speakers of speechocean762 (Zhang et al., Interspeech 2021) and of LibriSpeech (Panayotov et al., "
    "ICASSP 2015), both CC BY 4.0."
)


def split_speakers(speakers):
    """Return the training speakers, and every fourth speaker, who is held out for calibrate.py."""
    return [speaker for index, speaker in enumerate(speakers) if index % 4], list(speakers[::4])


def select_speakers(speechocean762, librispeech):
    """Return the background speakers of `speechocean762` and the dev readers of `librispeech`, by corpus name.

    Half of speechocean762's speakers are children, and a model of that corpus alone confuses adult men.
    """
    dev_readers = readers.select_two_chapter_clips(readers.select_subset(librispeech, "dev"))
    return {"speechocean762": corpus.build_thesis_split(speechocean762).background, "LibriSpeech": dev_readers}


def main():
    training_speakers = []
    for speakers in select_speakers(*map(corpus.find_corpus, sys.argv[1:])).values():
        training_speakers += split_speakers(speakers)[0]
    system = Robust(subsystems.build_default_configs(), robust.AUGMENTATION_CHANNELS, calibrated=False, credit=CREDIT)
    background = list(group_utterances(training_speakers).values())
    Gallery(system.fit(background)).save(pretrained.BACKGROUND_PATH)


if __name__ == "__main__":
    main()
