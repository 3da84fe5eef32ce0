"""Test the results explorer's figure on the published run."""

import re
from itertools import product

import matplotlib.pyplot as plt
import pytest

from spklib import InputError
from spklib.display import explorer

VERIFICATION_MEASURES = ["eer_pct", "min_dcf", "min_cllr"]


@pytest.mark.parametrize(
    ("feature", "measure"), [("cep", "isr_pct"), ("vote", "isr_pct"), *product(["cep", "sum"], VERIFICATION_MEASURES)]
)
def test_plot_condition_reports_each_measure_of_feature(published, feature, measure):
    message = explorer.plot_condition(published, "g729", "affine", feature, measure)
    plt.close()
    assert re.search(r"\d\.\d\d.*published run", message)


@pytest.mark.parametrize(("feature", "measure"), [("sum", "isr_pct"), *product(["vote"], VERIFICATION_MEASURES)])
def test_plot_condition_rejects_measure_of_other_task(published, feature, measure):
    with pytest.raises(InputError, match="Choose another"):
        explorer.plot_condition(published, "g729", "affine", feature, measure)
