import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from shapes import true_indices

import napari_edgemrf as em
from napari_edgemrf import contours
from napari_edgemrf.segmentation import Pipeline

IMAGE = 4, 3


@pytest.fixture(scope="module")
def run(phantom):
    pipeline = Pipeline(phantom.study, em.load_model())
    return lambda *pins, **edits: pipeline.run(pipeline.model.theta, em.Edits(pins, **edits))


def overlap_px(result):
    both = contours.exists(result.rv) & contours.exists(result.epi)
    right, left = (
        shapely.make_valid(shapely.polygons(each[both])) for each in (result.rv, result.epi)
    )
    return shapely.area(shapely.intersection(right, left)).max()


def test_the_phantoms_right_ventricle_is_found_beside_the_left(phantom, result):
    found, truth = result.indices(), true_indices(phantom)
    assert (found.rv_edv_ml, found.rv_esv_ml) == pytest.approx(
        (truth.rv_edv_ml, truth.rv_esv_ml), rel=0.08
    )
    assert found.rv_ef_percent == pytest.approx(truth.rv_ef_percent, abs=3)
    assert overlap_px(result) < 0.5
    voxel_ml = np.prod(phantom.study.spacing) / 1000
    assert (result.labels(0) == 3).sum() * voxel_ml == pytest.approx(found.rv_edv_ml, rel=0.06)


@settings(max_examples=15)
@given(st.integers(8, 32), st.floats(-0.12, 0.3))
def test_a_pin_is_met_carries_in_time_and_leaves_the_left_ventricle(run, result, point, pull):
    start = result.rv[IMAGE][point]
    target = start + pull * (start - result.centers[IMAGE])
    found = run(em.Pin("rv", *IMAGE, *target))
    assert contours.distances(target[None], found.rv[IMAGE]) < 0.5
    assert overlap_px(found) < 0.5
    np.testing.assert_array_equal(found.epi, result.epi)
    gained = contours.area(found.rv[:, 3]) - contours.area(result.rv[:, 3])
    assert abs(gained[5] - gained[4]) < 0.5 * abs(gained[4]) + 3


def test_it_can_be_drawn_and_left_out_by_itself(run, phantom, result):
    center = result.centers[IMAGE]
    drawn = center + 1.1 * (phantom.rv[IMAGE] - center)
    assert contours.distances(drawn, run(em.Drawing("rv", *IMAGE, drawn)).rv[IMAGE]).max() < 1
    top = int(np.flatnonzero(result.coverage["rv"][0])[0])
    dropped = run(dropped=[("rv", 0, top)])
    assert dropped.indices().rv_edv_ml < result.indices().rv_edv_ml - 5
    assert dropped.indices().edv_ml == result.indices().edv_ml
    assert run(dropped=[(0, top)]).coverage["rv"][0, top] == result.coverage["rv"][0, top]


def test_papillary_muscles_are_weighed_and_can_count_as_mass(phantom, result):
    truth_g = 1.05 * phantom.papillary_mm2[0].sum() * phantom.study.spacing[0] / 1000
    usual, counted = result.indices(), em.segment(phantom.study, papillary="mass")
    assert usual.papillary_mass_g == pytest.approx(truth_g, rel=0.1)
    assert counted.indices().mass_g == pytest.approx(usual.mass_g + usual.papillary_mass_g)
    assert counted.indices().edv_ml == pytest.approx(usual.edv_ml - usual.papillary_mass_g / 1.05)
    assert (counted.labels(0) == 2).sum() > (result.labels(0) == 2).sum()


def test_no_muscle_counts_across_the_outflow_tract_and_a_pin_there_leaves_the_wall(phantom):
    pixels, z = np.array(phantom.study.images), 1
    rows, cols = np.indices(pixels.shape[2:])
    for images, wall in zip(pixels[:, z], phantom.endo[:, z], strict=True):
        place = (rows - wall[:, 0].mean()) * 1j + cols - wall[:, 1].mean()
        tract = (np.abs(np.angle(place * np.exp(-1j * np.radians(265)))) < 0.4) & (
            np.abs(place) < 34
        )
        images[tract] = np.median(images[contours.fill(wall, images.shape)])
    pipeline = Pipeline(em.Study(pixels, phantom.study.spacing), em.load_model())
    before = pipeline.run(pipeline.model.theta, em.Edits())
    middle, beside = 47, [36, 37, 38, 56, 57, 58]

    def thickness(result):
        return np.linalg.norm(result.epi[0, z] - result.endo[0, z], axis=-1)

    assert thickness(before)[middle - 1 : middle + 2].max() < 0.2
    assert contours.area(before.endo[0, z]) == pytest.approx(
        contours.area(phantom.endo[0, z]), rel=0.06
    )
    for wall in ("endo", "epi"):
        target = before.endo[0, z, middle] + [3, 0]
        after = pipeline.run(before.theta, em.Edits([em.Pin(wall, 0, z, *target)]))
        assert contours.distances(target[None], getattr(after, wall)[0, z]) < 0.5
        assert thickness(after)[beside] == pytest.approx(thickness(before)[beside], abs=0.05)
        assert thickness(after)[middle] < 0.2
