"""Train the adapter: a residual network that gives a call's filterbank the embedding of its wideband original."""

import argparse
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from campplus import Encoder
from torch import nn
from torch.nn import functional

NARROWBAND_COUNT = 60  # the mel bands below 4 kHz
BAND_COUNT = 80
FBANK_SCALE = 3  # about the standard deviation of a log band energy
BATCH_SIZE = 16


def subtract_mean(x):
    return x - x.mean(1, keepdim=True)


def pool_statistics(x):
    """Return each clip's mean and standard deviation over time, shape (clip_count, 1, 2 × dimension)."""
    return torch.cat([x.mean(1, keepdim=True), (subtract_mean(x).square().mean(1, keepdim=True) + 1e-4).sqrt()], -1)


def stack_context(x, dilation):
    """Stack each frame with those `dilation` before and after it, so that a convolution is one matrix product."""
    padded = functional.pad(x, (0, 0, dilation, dilation))
    return torch.cat([padded[:, : -2 * dilation], x, padded[:, 2 * dilation :]], -1)


class Block(nn.Module):
    """A residual dilated convolution, gated by the clip's mean, which describes the channel and the noise."""

    def __init__(self, width, dilation):
        super().__init__()
        self.dilation = dilation
        self.convolution = nn.Linear(3 * width, width)
        self.gate = nn.Linear(width, width)
        self.out = nn.Linear(width, width)

    def forward(self, x):
        y = functional.layer_norm(x, (self.out.in_features,))
        gate = self.gate(y.mean(1, keepdim=True)).sigmoid()
        return x + self.out(functional.silu(self.convolution(stack_context(y, self.dilation))) * gate)


class Adapter(nn.Module):
    """Maps a filterbank, shape (clip_count, frame_count, 80), to a mean-normalised one of the same shape.

    At initialisation it is the identity on the bands below 4 kHz.
    """

    def __init__(self, width, dilations, planes):
        super().__init__()
        self.frame_projection = nn.Linear(3 * NARROWBAND_COUNT, width)
        self.clip_projection = nn.Linear(2 * NARROWBAND_COUNT, width)
        self.blocks = nn.Sequential(*(Block(width, dilation) for dilation in dilations))
        self.out = nn.Linear(width, BAND_COUNT)
        first = nn.Conv2d(2, planes, 3, padding=1)
        second = nn.Conv2d(planes, planes, 3, padding=1)
        last = nn.Conv2d(planes, 1, 3, padding=1)
        self.convolution_2d = nn.Sequential(first, nn.SiLU(), second, nn.SiLU(), last)
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(last.weight)

    def forward(self, fbank):
        narrowband = fbank[..., :NARROWBAND_COUNT] / FBANK_SCALE
        hidden = self.frame_projection(stack_context(subtract_mean(narrowband), 1)) + self.clip_projection(
            pool_statistics(narrowband + 2)
        )
        skip = functional.pad(subtract_mean(narrowband), (0, BAND_COUNT - NARROWBAND_COUNT))
        y = skip + self.out(self.blocks(hidden))
        stacked = torch.stack([skip, y], 1).contiguous(memory_format=torch.channels_last)
        return FBANK_SCALE * subtract_mean(y + self.convolution_2d(stacked)[:, 0])


def iterate_batches(examples, rng):
    """Yield batches of calls' filterbanks and their wideband embeddings forever, each call once in an epoch."""
    clip_count, augmentation_count = examples["calls"].shape[:2]
    while True:
        order = rng.permutation(clip_count * augmentation_count)
        for indices in order[: len(order) // BATCH_SIZE * BATCH_SIZE].reshape(-1, BATCH_SIZE):
            clip_indices, augmentation_indices = np.divmod(indices, augmentation_count)
            fbanks = torch.tensor(examples["calls"][clip_indices, augmentation_indices]).float()
            yield fbanks, torch.tensor(examples["embeddings"][clip_indices])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("examples", type=Path, help="the directory that examples.py wrote")
    parser.add_argument("encoder", help="CAM++'s ONNX file")
    parser.add_argument("out", type=Path, help="the adapter's ONNX file")
    parser.add_argument("--width", type=int, default=192, help="the hidden size of each block")
    parser.add_argument("--dilations", type=int, nargs="+", default=[1, 2, 4, 8], help="the dilation of each block")
    parser.add_argument("--planes", type=int, default=12, help="the channel count of the 2-D convolutions")
    parser.add_argument("--steps", type=int, default=1300, help=f"the number of batches of {BATCH_SIZE} calls")
    parser.add_argument("--rate", type=float, default=0.002, help="Adam's peak learning rate, after 20 warm-up steps")
    parser.add_argument("--threads", type=int, default=1, help="the rounding, and so the result, depends on it")
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    torch.manual_seed(0)

    encoder = Encoder(arguments.encoder)
    adapter = Adapter(arguments.width, arguments.dilations, arguments.planes)
    training = dict(np.load(arguments.examples / "training.npz"))
    validation = dict(np.load(arguments.examples / "validation.npz"))
    held_out = list(islice(iterate_batches(validation, np.random.default_rng(0)), 16))

    def compute_loss(calls, embeddings):
        return 1 - functional.cosine_similarity(encoder(adapter(calls)), embeddings).mean()

    optimiser = torch.optim.Adam(adapter.parameters())
    for step, batch in enumerate(islice(iterate_batches(training, np.random.default_rng(0)), arguments.steps), start=1):
        optimiser.zero_grad()
        compute_loss(*batch).backward()
        optimiser.param_groups[0]["lr"] = arguments.rate * min(step / 20, 1 - (step - 1) / arguments.steps)
        optimiser.step()
        if step % 300 == 0 or step == arguments.steps:
            with torch.no_grad():
                validation_loss = np.mean([compute_loss(*validation_batch) for validation_batch in held_out])
            print(f"step {step}: held-out cosine loss {validation_loss:.3f}", flush=True)
    export_options = {"input_names": ["x"], "output_names": ["y"], "dynamic_axes": {"x": {1: "frames"}}}
    torch.onnx.export(
        adapter, (torch.zeros(1, 200, BAND_COUNT),), arguments.out, dynamo=False, opset_version=17, **export_options
    )


if __name__ == "__main__":
    main()
