import numpy as np
import pandas
import pingouin
import pytest

from napari_edgemrf.analysis import metrics
from napari_edgemrf.analysis.metrics import Agreement


def test_overlap_and_ranking_scores():
    assert metrics.dice(np.arange(10) < 6, np.arange(10) > 3) == pytest.approx(1 / 3)
    assert metrics.auroc(np.array([1, 2, 3, 3]), np.array([0, 1, 0, 1], bool)) == 0.625


def test_the_icc_and_the_limits_equal_a_statistics_librarys():
    rng = np.random.default_rng(0)
    first = rng.normal(150, 30, 12)
    second = first + rng.normal(6, 9, 12)
    table = pandas.DataFrame(
        {"study": [*range(12)] * 2, "reader": [0] * 12 + [1] * 12, "edv": [*first, *second]}
    )
    theirs = pingouin.intraclass_corr(table, "study", "reader", "edv")["ICC"][1]
    found = Agreement.between(first, second)
    assert found.icc == pytest.approx(theirs)
    assert found.cov_percent == pytest.approx(
        100 * (table.edv[12:] - first).std() / table.edv.mean()
    )
