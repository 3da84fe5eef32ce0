from itertools import product
from pathlib import Path

import numpy as np
import pytest

from spklib import audio, demo


@pytest.fixture
def voxceleb_pairs(tmp_path, monkeypatch):
    """Change to a directory with synthetic speech in VoxCeleb's layout and the list `trials`, and return its ids."""
    monkeypatch.chdir(tmp_path)
    ids = []
    for speaker_index, utterance_index in np.ndindex(4, 3):
        ids.append(f"id1000{speaker_index}/v-{utterance_index // 2}/0000{utterance_index}.wav")
        audio.save(f"vox/test/wav/{ids[-1]}", demo.utterance(speaker_index, utterance_index))
    pairs = list(product(ids[::3], ids[1::3] + ids[2::3]))
    lines = [
        f"{int(Path(enrolment).parts[0] == Path(test).parts[0])} {enrolment} {test}\n" for enrolment, test in pairs
    ]
    Path("trials").write_text("".join(lines))
    return pairs


@pytest.fixture
def call_sides(tmp_path):
    """Write two different voices to the sides of tests/call.wav, and return the samples of each side."""
    sides = {"left": demo.utterance(0, 0)[:12000], "right": demo.utterance(1, 0)[:12000]}
    audio.save(tmp_path / "tests/call.wav", np.column_stack([sides["left"], sides["right"]]))
    return sides
