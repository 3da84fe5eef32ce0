"""Test the figure of a measure against the test duration, by reading back what it plots."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

from spklib import Channel, InputError, figures
from tests.synthetic_results import build_duration_rows, build_results

ENHANCEMENT_RESULTS = build_results(
    build_duration_rows({2: 4, None: 2, 1: 8}),
    build_duration_rows({2: 20, None: 10, 1: 30}, test_codec="g729"),
    build_duration_rows({1: 27, 2: 18, None: 9}, test_codec="g729", enhancement="affine"),
)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def get_plotted_values():
    """Return the y values of the current figure, by the panel's title and then by the line's label."""
    return {
        ax.get_title(): {container.get_label(): list(container.lines[0].get_ydata()) for container in ax.containers}
        for ax in plt.gcf().axes
    }


def test_by_duration_plots_sorted_durations_for_each_channel():
    figures.by_duration(ENHANCEMENT_RESULTS, "eer_pct")
    assert get_plotted_values() == {
        "Clean": {"MFCC": [8, 4, 2]},
        "G.729": {"MFCC": [30, 20, 10], "MFCC, Affine": [27, 18, 9]},
    }
    assert [label.get_text() for label in plt.gca().get_xticklabels()] == ["1", "2", "whole"]


@pytest.mark.parametrize(
    ("enhancement", "expected"), [("none", {"MFCC, Affine": [3, 2, 1]}), ("affine", {"MFCC": [-3, -2, -1]})]
)
def test_by_duration_plots_gains_only_for_channels_with_comparison(enhancement, expected):
    figures.by_duration(ENHANCEMENT_RESULTS, "eer_pct", enhancement=enhancement)
    assert get_plotted_values() == {"G.729": expected}


def test_by_duration_treats_other_labels_as_filters():
    figures.by_duration(ENHANCEMENT_RESULTS, "eer_pct", test_codec="clean", test_duration_s=None)
    assert get_plotted_values() == {"Clean": {"MFCC": [2]}}


def test_by_duration_separates_channels_of_one_codec():
    results = build_results(
        build_duration_rows({1: 10}, test_codec="g729"),
        build_duration_rows({1: 20}, test_codec="g729", noise="white", snr_db=20),
        build_duration_rows({1: 30}, test_codec="g729", noise="white", snr_db=5),
        build_duration_rows({1: 40}, test_codec="g729", loss_pct=5),
        build_duration_rows({1: 50}, test_codec="g729", loss_pct=5, loss_burst=2),
    )
    figures.by_duration(results, "eer_pct")
    assert get_plotted_values() == {
        "G.729": {"MFCC": [10]},
        "G.729\nwhite noise at 20 dB": {"MFCC": [20]},
        "G.729\nwhite noise at 5 dB": {"MFCC": [30]},
        "G.729\n5% loss": {"MFCC": [40]},
        "G.729\n5% loss in bursts of 2": {"MFCC": [50]},
    }


def test_by_duration_separates_enrolment_channels():
    results = build_results(build_duration_rows({1: 10}), build_duration_rows({1: 20}, enrol_codec="g729"))
    figures.by_duration(results, "eer_pct")
    assert get_plotted_values() == {
        "Clean\nenrolment: Clean": {"MFCC": [10]},
        "Clean\nenrolment: G.729": {"MFCC": [20]},
    }


@pytest.mark.parametrize(("durations_s", "scale"), [([0.5, 1, 2, 4], "log"), ([1, 2, 3, 4], "linear")])
def test_by_duration_plots_x_in_seconds(durations_s, scale):
    figures.by_duration(build_results(build_duration_rows(dict.fromkeys([None, *durations_s], 5))), "eer_pct")
    ax = plt.gca()
    *x_values, whole_x = ax.containers[0].lines[0].get_xdata()
    assert ax.get_xscale() == scale
    assert_allclose(x_values, durations_s)
    assert max(durations_s) < whole_x < ax.get_xlim()[1]


def test_by_duration_gives_many_approaches_distinct_styles():
    row_lists = [build_duration_rows({1: 5}, system=f"system{index}") for index in range(12)]
    figures.by_duration(build_results(*row_lists), "eer_pct")
    lines = [container.lines[0] for container in plt.gca().containers]
    assert len({(line.get_color(), line.get_marker()) for line in lines}) == 12


def test_by_duration_marks_channel_that_was_not_run():
    rows = build_duration_rows({1: np.nan, 2: np.nan}, status="not run: no library")
    figures.by_duration(build_results(rows), "eer_pct")
    assert [text.get_text() for text in plt.gca().texts] == ["not run"]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"feature": "mfcc"}, "must match one approach"),
        ({"feature": "acw"}, "no channel has both the baseline"),
        ({"test_codec": "gsm"}, "no unfused row"),
    ],
)
def test_by_duration_rejects_invalid_labels(labels, message):
    with pytest.raises(InputError, match=message):
        figures.by_duration(ENHANCEMENT_RESULTS, "eer_pct", **labels)


def test_by_duration_rejects_two_models_with_one_name():
    results = build_results(build_duration_rows({1: 10}, mixtures=4), build_duration_rows({1: 20}, mixtures=8))
    with pytest.raises(InputError, match="one value of mixtures, but 'mfcc' has 4, 8"):
        figures.by_duration(results, "eer_pct")


def test_by_duration_plots_paired_intervals_of_named_gmm_ubm(start):
    run = start(corpus="demo:12", trials=10)
    systems = ["gmm-ubm", run.build_system("gmm-ubm", name="small", mixtures=2)]
    results = run.evaluate_grid("duration", systems=systems, test_channels=[Channel()], test_durations_s=[None, 0.5])
    figures.by_duration(results, "eer_pct", system="gmm-ubm")

    [container] = plt.gca().containers
    [error_bars] = container.lines[2]
    assert container.get_label() == "small, MFCC"
    for duration_s, segment in zip([0.5, None], error_bars.get_segments(), strict=True):
        rows = results.where(test_duration_s=duration_s)
        gain = rows.estimate("eer_pct", system="gmm-ubm") - rows.estimate("eer_pct", system="small")
        assert_allclose(segment[:, 1], [gain.low, gain.high])
