import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shapes import circle
from skimage.draw import polygon2mask

from napari_edgemrf import contours
from napari_edgemrf.analysis import metrics


def test_contour_geometry_matches_a_circles():
    ring = circle(10, (3, 4))
    assert contours.area(ring) == pytest.approx(np.pi * 100, rel=1e-3)
    assert contours.centroid(ring) == pytest.approx([3, 4])
    assert contours.radii(ring, np.array([3, 8]), np.array([[0, 1], [0, -1]])) == pytest.approx(
        [6, 14]
    )
    assert metrics.mean_distance(ring, circle(12, (3, 4))) == pytest.approx(2, abs=0.01)
    assert metrics.hausdorff(ring, circle(10, (3, 7))) == pytest.approx(3, abs=0.01)


@given(st.integers(0, 999))
def test_filling_agrees_with_scikit_image(seed):
    outline = np.random.default_rng(seed).uniform(-8, 40, (9, 2))
    np.testing.assert_array_equal(contours.fill(outline, (25, 30)), polygon2mask((25, 30), outline))
