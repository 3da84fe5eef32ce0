"""Fit the WCCN of the shipped `neural` on LibriSpeech's dev readers. Usage: whitening.py LIBRISPEECH_DIRECTORY."""

import sys

import numpy as np

from spklib import corpus
from spklib._utils import parallel
from spklib.channels import CLEAN
from spklib.corpus import readers
from spklib.engine.speech import group_utterances
from spklib.studies.neural import build_seen_channels
from spklib.studies.setup import exclude_speakers
from spklib.systems import neural
from spklib.systems.backends import fit_wccn, l2_normalise


def main():
    dev_readers = readers.select_subset(corpus.find_corpus(sys.argv[1]), "dev")
    training_readers = readers.select_two_chapter_clips(dev_readers)
    adapter = neural.Adapter(neural.ADAPTER_PATH.read_bytes())
    channels = [CLEAN, *build_seen_channels(exclude_speakers(dev_readers, training_readers))]
    enrolment_conditions = [(channel, None) for channel in (*channels, *neural.AUGMENTATION_CHANNELS)]
    test_conditions = [(channel, adapter) for channel in channels]
    tasks = [
        (utterance.transmit(channel), transform)
        for utterance in group_utterances(training_readers).values()
        for channel, transform in enrolment_conditions + test_conditions
    ]
    embeddings = l2_normalise(np.array(parallel.run_tasks(neural.Neural().extract_embeddings, tasks, "embedding")))
    wccn = fit_wccn(embeddings.swapaxes(0, 1))
    np.savez(neural.WCCN_PATH, centre=wccn.centre, matrix=wccn.matrix)


if __name__ == "__main__":
    main()
