import numpy as np
import pytest

from napari_edgemrf.features import paper

RAY = np.array([[[0.9, 0.7, 0.8, 0.1, 0.2]]], np.float32)


def test_the_papers_features_match_their_equations():
    assert paper.edge_cost(RAY)[0, 0] == pytest.approx([0.8, 1.1, 0.3, 1.1, 1])
    spreads = [np.std(RAY[0, 0, : m + 1]) for m in range(5)]
    assert paper.spread_cost(RAY)[0, 0] == pytest.approx(spreads, abs=1e-6)
    assert paper.ratio_cost(RAY).argmin() == 2
    assert paper.ratio_cost(RAY)[0, 0, 2] == pytest.approx((np.arctan(0.2 / 0.9) / 2 / np.pi) ** 2)
