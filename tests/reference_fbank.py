"""Kaldi's filterbank as kaldi-native-fbank computes it."""

import kaldi_native_fbank
import numpy as np


def compute_reference_fbank(x, *, rate=16000, band_count=80, window="povey", is_sherpa_onnx=False):
    """Return the filterbank of `x`. sherpa-onnx pads the edges, and ends its bands 400 Hz below half the rate."""
    options = kaldi_native_fbank.FbankOptions()
    options.frame_opts.dither = 0
    options.frame_opts.samp_freq = rate
    options.frame_opts.window_type = window
    options.mel_opts.num_bins = band_count
    if is_sherpa_onnx:
        options.frame_opts.snip_edges = False
        options.mel_opts.high_freq = -400
    extractor = kaldi_native_fbank.OnlineFbank(options)
    extractor.accept_waveform(rate, x)
    extractor.input_finished()
    return np.array([extractor.get_frame(index) for index in range(extractor.num_frames_ready)])
