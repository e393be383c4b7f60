import numpy as np
import pytest

from napari_edgemrf.analysis import metrics


def test_overlap_and_ranking_scores():
    assert metrics.dice(np.arange(10) < 6, np.arange(10) > 3) == pytest.approx(1 / 3)
    assert metrics.auroc(np.array([1, 2, 3, 3]), np.array([0, 1, 0, 1], bool)) == 0.625
