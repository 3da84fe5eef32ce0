"""The baseline of `spk identify`, on sherpa-onnx alone: sherpa_identify.py MODEL EMBEDDINGS CALLS WORKERS THREADS."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import sherpa_onnx  # noqa: E402  (onnxruntime reads the variable when it is loaded)


def identify_sides(extractor, manager, path):
    """Return the best speaker of each channel of the file at `path`."""
    samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    names = []
    for side in samples.T:
        stream = extractor.create_stream()
        stream.accept_waveform(rate, side)
        stream.input_finished()
        names.append(manager.search(extractor.compute(stream), -1))
    return names


def main():
    model_path, embeddings_path, call_directory, worker_count, thread_count = sys.argv[1:]
    config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(model_path, int(thread_count))
    extractor = sherpa_onnx.SpeakerEmbeddingExtractor(config)
    manager = sherpa_onnx.SpeakerEmbeddingManager(extractor.dim)
    for name, embedding in np.load(embeddings_path).items():
        manager.add(name, embedding)
    with ThreadPoolExecutor(int(worker_count)) as executor:
        for names in executor.map(partial(identify_sides, extractor, manager), sorted(Path(call_directory).iterdir())):
            print(*names, sep="\n")


if __name__ == "__main__":
    main()
