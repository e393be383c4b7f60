from dataclasses import replace

import numpy as np
import pytest
from corrections import misleading_edge_errors
from hypothesis import given, settings
from hypothesis import strategies as st
from shapes import circle
from skimage.measure import points_in_poly

import napari_edgemrf as em
from napari_edgemrf import contours
from napari_edgemrf.segmentation import Pipeline

FRAME, SLICE = 4, 4


@pytest.fixture(scope="module")
def run(phantom):
    pipeline = Pipeline(phantom.study, em.load_model())
    return lambda *pins, theta=None, **edits: pipeline.run(
        pipeline.model.overridden(theta), em.Edits(pins, **edits)
    )


def pin_at(result, wall, degrees, radius):
    center = result.centers[FRAME, SLICE]
    turn = np.radians(degrees)
    return em.Pin(wall, FRAME, SLICE, *(center + radius * np.array([np.sin(turn), np.cos(turn)])))


def miss(result, pin):
    outline = getattr(result, pin.wall)[pin.frame, pin.slice]
    return contours.distances(np.array([[pin.row, pin.col]]), outline)[0]


def radii(result, frame=FRAME):
    return np.linalg.norm(result.endo[frame, SLICE] - result.centers[frame, SLICE], axis=-1)


PLACES = st.tuples(st.sampled_from(["endo", "epi"]), st.floats(0, 360), st.floats(3, 35))
THETAS = [None, {"spatial": 100, "temporal": 100}, {"learned": 100, "spatial": 0}, {"edge": 1000}]


@settings(max_examples=40)
@given(st.lists(PLACES, min_size=1, max_size=4), st.sampled_from(THETAS))
def test_the_newest_pin_is_always_met_and_the_walls_do_not_cross(run, result, places, theta):
    pins = [pin_at(result, *place) for place in places]
    found = run(*pins, theta=theta)
    assert miss(found, pins[-1]) < 0.5
    assert points_in_poly(found.endo[FRAME, SLICE], found.epi[FRAME, SLICE]).all()


@pytest.mark.parametrize("pull", [-5, 3, 9])
def test_a_pin_bends_the_contour_with_no_spike_and_the_next_frames_follow(run, result, pull):
    found = run(pin_at(result, "endo", 90, radii(result)[16] + pull))
    moved = (radii(found) - radii(result)) / pull
    assert moved[16] == pytest.approx(1, abs=0.02)
    assert moved[[14, 15, 17, 18]].min() > 0.7
    assert np.abs(np.diff(moved)).max() < 0.3
    assert np.abs(moved[40:56]).max() < 0.1
    assert ((radii(found, FRAME + 1) - radii(result, FRAME + 1)) / pull)[16] > 0.5
    assert np.abs(radii(found, FRAME + 10) - radii(result, FRAME + 10)).max() < 0.3
    np.testing.assert_array_equal(found.endo[:, SLICE + 1], result.endo[:, SLICE + 1])


def test_a_pin_survives_a_moved_centre(run, result):
    pin = pin_at(result, "endo", 33, 12)
    moved = em.Point(FRAME, SLICE, *(result.centers[FRAME, SLICE] + [2, -3]))
    found = run(pin, centers=[moved])
    assert found.centers[FRAME, SLICE] == pytest.approx([moved.row, moved.col])
    assert miss(found, pin) < 0.5


def test_of_two_pins_that_conflict_the_newer_wins(run, result):
    older, newer = pin_at(result, "epi", 0, 20), pin_at(result, "endo", 1, 24)
    assert miss(run(older, newer), newer) < 0.5 < miss(run(older, newer), older)
    assert miss(run(newer, older), older) < 0.5 < miss(run(newer, older), newer)


def test_a_drawn_contour_is_held_or_refused(run, result):
    center = result.centers[FRAME, SLICE]
    drawing = em.Drawing("endo", FRAME, SLICE, circle(1, points=50) * [16, 9] + center)
    assert contours.distances(np.array(drawing.points), run(drawing).endo[FRAME, SLICE]).max() < 0.5
    hook = np.array([(-9, -9), (-9, 20), (14, 20), (14, 16), (-4, 16), (-4, 6), (9, 6), (9, -9)])
    with pytest.raises(em.EdgeMRFError, match="cannot hold"):
        run(replace(drawing, points=hook + center))
    with pytest.raises(em.EdgeMRFError, match="around the centre"):
        run(replace(drawing, points=circle(4) + center + 9))


def test_added_and_dropped_contours_change_the_volume_by_their_own(run, result):
    volume, area = result.indices().volume_ml[0], result.indices().area_mm2[0, 1]
    dropped = run(dropped=[(0, 1)])
    assert dropped.indices().volume_ml[0] == pytest.approx(
        volume - area / 100 * result.wall_coverage[0, 0, 1]
    )
    assert np.isnan(dropped.endo[0, 1]).all()
    added = run(added=[(0, 0)])
    assert added.indices().volume_ml[0] == pytest.approx(
        volume + added.indices().area_mm2[0, 0] / 100
    )
    assert added.indices().area_mm2[0, 0] > 0


def test_pins_on_one_frame_halve_a_misleading_edges_error_on_the_frames_beside_it():
    before, after = misleading_edge_errors()
    assert before > 1
    assert after < before / 2
