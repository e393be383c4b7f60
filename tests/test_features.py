import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates, shift
from skimage.draw import polygon2mask

from napari_edgemrf import centers, contours, extent, polar, series
from napari_edgemrf.features import paper
from napari_edgemrf.fitting import metrics
from napari_edgemrf.mrf import Energy, solve

RAY = np.array([[[0.9, 0.7, 0.8, 0.1, 0.2]]], np.float32)


def circle(radius, center=(0, 0), points=400):
    angles = np.linspace(0, 2 * np.pi, points, endpoint=False)
    return center + radius * np.stack([np.sin(angles), np.cos(angles)], axis=1)


def test_the_papers_features_match_their_equations():
    assert paper.edge_cost(RAY)[0, 0] == pytest.approx([0.8, 1.1, 0.3, 1.1, 1])
    spreads = [np.std(RAY[0, 0, : m + 1]) for m in range(5)]
    assert paper.spread_cost(RAY)[0, 0] == pytest.approx(spreads, abs=1e-6)
    assert paper.ratio_cost(RAY).argmin() == 2
    assert paper.ratio_cost(RAY)[0, 0, 2] == pytest.approx((np.arctan(0.2 / 0.9) / 2 / np.pi) ** 2)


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


def test_centres_follow_a_drifting_image(phantom):
    frame = phantom.study.read_slice(5)[0]
    drift = np.array([[0, 0], [1.2, -0.7], [2.9, 0.4], [1.5, 2.2]])
    frames = np.array([shift(frame, step, order=3) for step in drift])
    start = np.array(phantom.center[1:])
    track = centers.track(frames, start, np.array(phantom.study.spacing[1:]), cyclic=True)
    assert track - start == pytest.approx(drift, abs=0.2)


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


def test_overlap_and_ranking_scores():
    assert metrics.dice(np.arange(10) < 6, np.arange(10) > 3) == pytest.approx(1 / 3)
    assert metrics.auroc(np.array([1, 2, 3, 3]), np.array([0, 1, 0, 1], bool)) == 0.625


@given(st.lists(st.floats(-6, 6), min_size=1, max_size=7))
def test_the_chance_of_lying_in_the_run_matches_counting_every_run(log_odds):
    count = len(log_odds)
    runs = [range(0)] + [range(a, b + 1) for a in range(count) for b in range(a, count)]
    odds = np.array([np.exp(sum(log_odds[z] for z in run)) for run in runs])
    expected = [odds[[z in run for run in runs]].sum() / odds.sum() for z in range(count)]
    assert extent.in_one_run(np.array([log_odds]))[0] == pytest.approx(expected)


@given(st.lists(st.floats(0, 1), min_size=3, max_size=30))
def test_a_slice_leaves_the_ventricle_at_most_once_a_beat(chances):
    inside = series.one_bump(np.array(chances)) > 0.5
    assert (inside != np.roll(inside, 1)).sum() <= 2
