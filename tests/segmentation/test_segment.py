import subprocess
import sys

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, zoom
from shapes import true_indices
from skimage import data as pictures
from skimage.measure import points_in_poly

import napari_edgemrf as em
from napari_edgemrf import contours
from napari_edgemrf.segmentation import pieces
from napari_edgemrf.training.evaluation import contour_dice


def mid_dice(result, phantom):
    shape = phantom.study.shape
    images = [(t, z) for t in range(0, shape[0], 3) for z in (2, 4, 6)]
    return np.mean([contour_dice(result.endo[i], phantom.endo[i], shape[2:]) for i in images])


def test_the_phantoms_known_numbers_are_found(phantom, result):
    found, truth = result.indices(), true_indices(phantom)
    assert (found.ed_frame, found.es_frame) == (truth.ed_frame, truth.es_frame)
    assert found.esv_ml == pytest.approx(truth.esv_ml, rel=0.03)
    assert found.edv_ml == pytest.approx(truth.edv_ml, rel=0.03)
    assert found.mass_g == pytest.approx(truth.mass_g, rel=0.06)
    assert found.peak_ejection_ml_s == pytest.approx(truth.peak_ejection_ml_s, rel=0.1)
    assert result.notes == []
    assert np.isnan(result.endo[:, [0, 9]]).all()
    assert result.segments().ed_thickness_mm[6:12] == pytest.approx(8.2, abs=0.8)
    missed = np.angle(np.exp(1j * (result.orientation.anterior - phantom.insertions[0])), deg=True)
    assert abs(missed) < 10


def test_the_paper_model_finds_the_endocardium_from_one_click(phantom):
    z, row, col = phantom.center
    found = em.segment(phantom.study, model="paper", center=(z, row + 4, col - 5))
    assert mid_dice(found, phantom) > 0.85
    assert np.isnan(found.epi).all()
    assert "does not find the base" in found.notes[0]


@pytest.mark.parametrize(
    "theta", [None, {"learned": 0, "edge": 10}, {"spatial": 0, "temporal": 50}]
)
def test_the_walls_never_cross(small, theta):
    found = em.segment(small.study, theta=theta)
    for image in map(tuple, np.argwhere(contours.exists(found.endo))):
        assert points_in_poly(found.endo[image], found.epi[image]).all()


def test_one_volume_and_one_slice_need_no_click(phantom):
    pixels, spacing = np.asarray(phantom.study.images), phantom.study.spacing
    volume = em.segment(em.Study(pixels[0], spacing)).indices()
    assert volume.volume_ml[0] == pytest.approx(true_indices(phantom).edv_ml, rel=0.03)
    areas = em.segment(em.Study(pixels[:, 4:5], spacing)).indices().area_mm2[:, 0]
    assert areas == pytest.approx(true_indices(phantom).area_mm2[:, 4], rel=0.05)


def test_a_click_chooses_between_two_hearts(small):
    pixels = np.asarray(small.study.images)
    twins = em.Study(np.concatenate([pixels, pixels], axis=3), small.study.spacing)
    z, row, col = small.center
    for offset in (0, 128):
        found = em.segment(twins, center=(z, row, col + offset))
        assert contours.centroid(found.endo[0, z]) == pytest.approx([row, col + offset], abs=1)


@pytest.mark.parametrize("moved", [np.s_[5:], np.s_[:3], np.s_[4:5]])
def test_slices_from_another_breath_hold_are_followed(small, moved):
    pixels = np.array(small.study.images)
    pixels[:, moved] = np.roll(pixels[:, moved], (9, -10), axis=(2, 3))  # 28 mm
    found = em.segment(em.Study(pixels, small.study.spacing)).indices()
    assert found.volume_ml == pytest.approx(em.segment(small.study).indices().volume_ml, rel=0.03)


def test_contours_that_lose_the_ventricle_get_a_note(phantom):
    pixels = np.array(phantom.study.images)[::2]
    pixels[:, 5:] = np.roll(pixels[:, 5:], 70, axis=2)
    assert "stop short of" in " ".join(em.segment(em.Study(pixels, phantom.study.spacing)).notes)


def test_a_missing_image_has_no_say(phantom, result):
    pixels = np.asarray(phantom.study.images).astype(float)
    pixels[3, 4] = np.nan
    found = em.segment(em.Study(pixels, phantom.study.spacing, missing=((3, 4),)))
    assert np.abs(found.endo[3, 4] - result.endo[3, 4]).mean() < 0.4


def not_hearts():
    rng = np.random.default_rng(0)
    yield np.zeros((8, 6, 128, 128))
    yield rng.random((8, 6, 192, 192))
    yield gaussian_filter(rng.random((8, 6, 192, 192)), (1, 1, 5, 5))
    yield np.tile(zoom(pictures.shepp_logan_phantom(), 0.5, order=1), (8, 6, 1, 1))
    yield np.tile(pictures.camera()[::2, ::2], (8, 6, 1, 1))


@pytest.mark.parametrize("pixels", list(not_hearts()))
@pytest.mark.parametrize("spacing", [(8, 1.4, 1.4), None])
def test_images_with_no_ventricle_raise(pixels, spacing):
    with pytest.raises(em.EdgeMRFError, match="no ventricle found"):
        em.segment(em.Study(pixels, spacing))


@pytest.mark.parametrize("series", range(6, 11))
def test_long_axis_views_raise(data, series):
    with pytest.raises(em.NoVentricleError):
        em.segment(em.open_study(data / f"siemens/Se{series}"))


@pytest.mark.parametrize(("kept", "end"), [(np.s_[3:], "base"), (np.s_[:6], "apex")])
@pytest.mark.parametrize("order", [1, -1])
def test_a_stack_cut_short_gets_a_note(phantom, kept, end, order):
    pixels = np.asarray(phantom.study.images)[::2, kept][:, ::order]
    assert f"short of the {end}" in em.segment(em.Study(pixels, phantom.study.spacing)).notes[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"center": (4, 500, 60)}, "outside the image"),
        ({"center": (40, 60, 60)}, "outside the study"),
        ({"center": (60, 60)}, "must be \\(slice, row, col\\)"),
        ({"theta": {"temporal": -1}}, "negative"),
        ({"theta": {"temporal": float("nan")}}, "must be a number"),
        ({"theta": {"tempral": 1}}, "no weight 'tempral'"),
        ({"theta": {"learned": 0, "edge": 0, "spread": 0, "ratio": 0}}, "ignore the image"),
        ({"model": "paper"}, "needs a click"),
        ({"model": "best"}, "no model best"),
        ({"edits": em.Edits(pins=[em.Pin("endo", 0, 4, 1, 1)])}, "Move the centre"),
    ],
)
def test_bad_input_names_its_cause(small, options, cause):
    with pytest.raises(em.EdgeMRFError, match=cause):
        em.segment(small.study, **options)


def test_nan_pixels_and_bad_spacing_are_refused(small):
    pixels = np.asarray(small.study.images).astype(float)
    pixels[7, 0, 3, 3] = np.nan
    with pytest.raises(em.EdgeMRFError, match="NaN"):
        em.segment(em.Study(pixels, small.study.spacing))
    for spacing in [(8, 0, 1), (8, 1), (8, 0.0014, 0.0014), (np.nan, 1, 1)]:
        with pytest.raises(em.EdgeMRFError, match="spacing"):
            em.Study(pixels, spacing)


def test_importing_and_segmenting_load_no_qt_napari_or_torch():
    code = (
        "import sys, napari_edgemrf as em; assert 'numpy' not in sys.modules;"
        "em.view(em.segment(em.make_phantom(5, 6, 96).study)).result;"
        "assert not {'napari', 'qtpy', 'PySide6', 'magicgui', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("timing", ["open", "cycle"])
def test_a_long_cine_solved_in_pieces_has_no_seams(small, timing, monkeypatch):
    pixels = np.tile(small.study.pixels[:, 2:4], (6, 1, 1, 1))
    study = em.Study(pixels, small.study.spacing, timing=timing, missing=[(21, 0)])
    edits = em.Edits(pins=[em.Pin("endo", 19, 1, *(small.endo[9, 3, 0] - (0, 2)))])
    whole = em.segment(study, edits=edits)
    monkeypatch.setattr(pieces, "LONGEST", 30)
    monkeypatch.setattr(pieces, "PIECE_FRAMES", 20)
    pieced = em.segment(study, edits=edits)
    assert len(pieces.pieces(study.acquisition)) == 3
    assert pieced.endo == pytest.approx(whole.endo, abs=0.3)
    assert contours.area(pieced.rv) == pytest.approx(contours.area(whole.rv), rel=0.03)
    muscle = [np.bincount(each.papillary_pixels[:, 0]) for each in (pieced, whole)]
    assert muscle[0] == pytest.approx(muscle[1], abs=3)
