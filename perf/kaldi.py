"""Run Kaldi's GMM programs as a baseline, with one process for each core. Writing their input files is not timed."""

import os
import shutil
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spklib._utils import parallel

FRAMES_PER_UTTERANCE = 300
TIMEOUT_S = 600


def format_vector(values):
    return f"[ {' '.join(map(str, values))} ]"


def format_matrix(values):
    return "[\n" + "\n".join(" ".join(map(str, row)) for row in values) + " ]"


def parse_means(model_text):
    """Return the flattened means of a DiagGMM in text form, whose last matrices are means × precisions and those."""
    *_, scaled_means, precisions = [np.array(part.split("]")[0].split(), float) for part in model_text.split("[")[1:]]
    return scaled_means / precisions


@dataclass
class KaldiRunner:
    """Runs the programs of `bin_directory` on files in `working_directory`."""

    bin_directory: Path
    working_directory: Path

    def run_program(self, name, *arguments):
        """Return the standard output of the program `name`, which gets one thread."""
        return subprocess.run(
            [self.bin_directory / name, *arguments],
            cwd=self.working_directory,
            env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            check=True,
            capture_output=True,
            text=True,
            timeout=TIMEOUT_S,
        ).stdout

    def write_model(self, name, model):
        text = (
            f"<DiagGMM> <WEIGHTS> {format_vector(model.weights)} "
            f"<MEANS_INVVARS> {format_matrix(model.means / model.variances)} "
            f"<INV_VARS> {format_matrix(1 / model.variances)} </DiagGMM>\n"
        )
        (self.working_directory / f"{name}.txt").write_text(text)
        self.run_program("gmm-global-copy", "--binary=true", f"{name}.txt", name)

    def write_frames(self, name, utterances):
        """Write float32 `utterances`, each of shape (frame_count, dimension), as a binary archive."""
        with open(self.working_directory / name, "wb") as file:
            for index, frames in enumerate(utterances):
                file.write(b"u%06d \0BFM " % index)
                file.write(struct.pack("<bibi", 4, len(frames), 4, frames.shape[1]))
                file.write(frames.tobytes())

    def prepare_em_pass(self, ubm, frames):
        """Write the inputs, and return a function that runs one EM pass and returns the new means."""
        self.write_model("ubm", ubm)
        part_names = [f"part{index}" for index in range(parallel.get_worker_count())]
        for name, part in zip(part_names, np.array_split(frames, len(part_names))):
            self.write_frames(name, np.array_split(part, len(part) // FRAMES_PER_UTTERANCE))

        def accumulate_statistics(name):
            self.run_program("gmm-global-acc-stats", "ubm", f"ark:{name}", f"{name}.acc")

        def run_em_pass():
            parallel.parallel_map(accumulate_statistics, part_names)
            self.run_program("gmm-global-sum-accs", "all.acc", *(f"{name}.acc" for name in part_names))
            options = ["--binary=false", "--min-variance=1e-10", "--remove-low-count-gaussians=false"]
            model_text = self.run_program("gmm-global-est", *options, "ubm", "all.acc", "-")
            return parse_means(model_text).reshape(ubm.means.shape)

        return run_em_pass

    def prepare_scoring(self, ubm, models, tests):
        """Write the inputs, and return a function that returns top-5 scores, shape (test_count, model_count)."""
        model_names = [f"model{index}" for index in range(1 + len(models))]
        for name, model in zip(model_names, [ubm, *models]):
            self.write_model(name, model)
        self.write_frames("tests", tests)

        def compute_log_likelihoods(name):
            options = ["--average=true", "--gselect=ark:selection"]
            output = self.run_program("gmm-global-get-frame-likes", *options, name, "ark:tests", "ark,t:-")
            return [float(line.split()[1]) for line in output.splitlines()]

        def compute_scores():
            self.run_program("gmm-gselect", "--n=5", model_names[0], "ark:tests", "ark:selection")
            log_likelihoods = np.array(parallel.parallel_map(compute_log_likelihoods, model_names))
            return (log_likelihoods[1:] - log_likelihoods[0]).T

        return compute_scores


def find_kaldi(bin_directory, working_directory):
    """Return a runner of the programs in `bin_directory`, or on PATH if that is None. Return None if there are none."""
    program_path = shutil.which("gmm-global-acc-stats", path=bin_directory)
    if program_path is None:
        return None
    return KaldiRunner(Path(program_path).absolute().parent, working_directory)
