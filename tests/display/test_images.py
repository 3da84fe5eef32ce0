"""Test the rendering of figures as files."""

import matplotlib.pyplot as plt
import numpy as np

from spklib import plots
from spklib.display import images


def test_render_all_formats_keeps_svg_of_dense_scatter_small():
    x, y = np.random.default_rng(0).normal(size=(2, 16000))
    plots.axes().plot(x, y, ".", markersize=2)
    svg = images.render_all_formats("A scatter plot.")["svg"]
    plt.close()
    assert len(svg) < 300_000
