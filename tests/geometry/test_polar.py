import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from napari_edgemrf import contours
from napari_edgemrf.features import paper
from napari_edgemrf.geometry import polar
from napari_edgemrf.mrf import Energy, solve


def test_sampling_is_bilinear_and_repeats_the_edge():
    rng = np.random.default_rng(0)
    image, offsets = rng.random((1, 20, 30), np.float32), rng.uniform(-25, 25, (9, 7, 2))
    expected = map_coordinates(image[0], np.add(offsets, (8.3, 11.6)).T, order=1, mode="nearest").T
    found = polar.sample(image, np.array([[8.3, 11.6]]), offsets)[0]
    assert found == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("radius_mm", [12, 20.5, 31])
def test_the_edge_lies_between_samples_so_a_disc_keeps_its_area(radius_mm):
    rows, cols = np.indices((128, 200))
    reach = np.hypot(rows - 60.0, (cols - 110) * 0.5)
    image = 1 / (1 + np.exp(np.clip(2 * (reach - radius_mm), -30, 30)))
    center, pixel_mm = np.array([[63.0, 105.0]]), np.array([1, 0.5])
    unrolled = polar.unroll(image[None].astype(np.float32), center, pixel_mm)
    labels = solve(Energy(100 * paper.edge_cost(unrolled)[:, None], spatial=0.01)).fine[:, 0]
    found = contours.area(polar.to_contours(labels, center, pixel_mm) * pixel_mm)
    assert found == pytest.approx([np.pi * radius_mm**2], rel=0.012)
