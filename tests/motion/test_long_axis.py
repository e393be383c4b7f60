import copy
from dataclasses import astuple, replace

import nibabel
import numpy as np
import pytest
from dicom_files import (
    ALONG_COLUMN,
    ALONG_ROW,
    NORMAL,
    ORIGIN,
    as_series,
    phantom_images,
    write_images,
)
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter, shift
from valve import confirm_true_hinges, true_hinges

import napari_edgemrf as em
from napari_edgemrf.analysis.valve import stack_ends
from napari_edgemrf.io.exports.labels import cine_image
from napari_edgemrf.motion.landmarks import follow
from napari_edgemrf.motion.long_axis import Axis


@pytest.fixture(scope="module")
def confirmed(phantom, result):
    editor = em.Editor(result)
    confirm_true_hinges(editor, phantom)
    return editor.result


def test_the_valve_gives_the_phantoms_volume_on_every_frame(phantom, result, confirmed):
    indices = confirmed.indices()
    assert result.indices().volume_ml != pytest.approx(phantom.volume_ml, rel=0.04)
    assert indices.volume_ml == pytest.approx(phantom.volume_ml, rel=0.02)
    assert indices.mapse_mm == pytest.approx(6, abs=1)
    assert indices.long_axis_shortening_percent == pytest.approx(-100 * 6 / 85, abs=1.5)
    np.testing.assert_array_equal(confirmed.rv, result.rv)
    apex = np.flatnonzero(result.coverage["endo"].any(axis=0))[-1]
    doubted = {doubt.slice for doubt in confirmed.doubts() if doubt.structure == "endo"}
    assert doubted <= {apex} & {doubt.slice for doubt in result.doubts()}


def test_a_slice_that_hardly_counts_does_not_tilt_the_axis(result):
    def with_atrium(found):
        outlines, share = found.outlines.copy(), found.share.copy()
        outlines[:, 0], share[:, 0] = outlines[:, 1] + 12, 0.01
        return replace(found, outlines=outlines, share=share)

    tilted = replace(result, contours={k: with_atrium(c) for k, c in result.contours.items()})
    assert Axis.of(tilted, 0).base == pytest.approx(Axis.of(result, 0).base)


def test_nothing_changes_until_a_view_is_confirmed(phantom, result):
    alone = copy.copy(phantom.study)
    alone.views = {}
    assert em.segment(alone).indices() == result.indices()
    editor = em.Editor(result)
    editor.place_landmark("4ch", "first hinge", 0, 30, 50)
    assert editor.result.indices() == result.indices() and editor.unsaved
    assert result.indices().mapse_mm is None
    editor.confirm_landmarks("4ch")
    assert editor.result.indices().edv_ml > result.indices().edv_ml + 5
    editor.confirm_landmarks("4ch", False)
    assert editor.result.indices() == result.indices() and editor.edits.landmarks
    editor.confirm_landmarks("4ch", None)
    assert not editor.edits


def test_proposals_follow_a_ventricle_that_is_found_elsewhere(result):
    editor, edits = em.Editor(result), em.Edits()
    moved = {k: replace(c, outlines=c.outlines + 40) for k, c in result.contours.items()}
    astray = editor.long_axis.scenes(replace(result, contours=moved), edits)
    assert not any(len(scene.landmarks) for scene in astray)
    again, fresh = (e.long_axis.scenes(result, edits)[0] for e in (editor, em.Editor(result)))
    np.testing.assert_array_equal(again.landmarks, fresh.landmarks)
    np.testing.assert_array_equal(again.pictures, fresh.pictures)


def test_saved_landmarks_need_no_view(phantom, confirmed, tmp_path):
    alone = copy.copy(phantom.study)
    alone.views = {}
    editor = em.Editor(em.load(confirmed.save(tmp_path / "work.edgemrf"), alone))
    assert editor.result.indices() == confirmed.indices()
    editor.pin("epi", 3, 5, *(confirmed.epi[3, 5, 0] + 1))
    np.testing.assert_array_equal(editor.result.coverage["endo"], confirmed.coverage["endo"])
    with pytest.raises(em.EdgeMRFError, match="not with this study"):
        editor.place_landmark("4ch", "apex", 0, 100, 70)
    with pytest.raises(em.ConflictError):
        em.segment(phantom.study).save(tmp_path / "work.edgemrf")


def test_a_decision_about_a_slice_outranks_the_valve(confirmed):
    editor = em.Editor(confirmed)
    editor.include([0], 0, False)
    assert confirmed.coverage["endo"][0, 0] > 0.2 and editor.result.coverage["endo"][0, 0] == 0


@pytest.mark.parametrize(("down_mm", "words"), [(-12, "beyond the base"), (25, "in doubt")])
def test_a_valve_that_the_slices_belie_is_not_ok(confirmed, down_mm, words):
    editor = em.Editor(confirmed)
    moved = [
        replace(each, places=np.add(each.places, (0, 0, down_mm)).tolist())
        for each in confirmed.edits.landmarks
    ]
    editor.edit(landmarks=moved)
    assert words in " ".join(editor.result.notes)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("3ch", "apex", 0, 9, 9), "has 4ch, 2ch"),
        (("4ch", "valve", 0, 9, 9), "first hinge"),
        (("4ch", "apex", 20, 9, 9), "outside view"),
        (("4ch", "apex", 0, np.nan, 9), "outside view"),
    ],
)
def test_a_bad_landmark_is_refused(result, arguments, words):
    with pytest.raises(em.EdgeMRFError, match=words):
        em.Editor(result).place_landmark(*arguments)


@given(st.floats(-0.4, 0.4), st.floats(-0.4, 0.4), st.floats(-10, 30), st.floats(0, 3))
def test_the_base_is_where_a_tilted_valve_meets_the_axis(phantom, across, down, height, turn):
    known, angles = phantom.study.acquisition, turn + np.array([[0, 3.0], [1.2, 4.5]])
    axis = known.plane(0).to_patient(np.array([90.0, 100.0]))
    x, y = 4 + 20 * np.cos(angles), 20 * np.sin(angles) - 3
    hinges = axis + np.stack([x, y, height + across * x + down * y], axis=-1)
    valve = np.concatenate([hinges, np.broadcast_to(np.add(axis, (0, 0, 95)), (2, 1, 3))], axis=1)[
        None
    ]
    first, last = stack_ends(valve, known, np.broadcast_to([90.0, 100.0], (1, 10, 2)))
    assert first == pytest.approx(height / 10 + 0.5, abs=1e-6) and np.isnan(last)


@pytest.mark.parametrize("cyclic", [True, False])
@pytest.mark.parametrize("known", [[0], [11], [2, 3, 9]])
def test_a_point_follows_a_known_motion_through_its_placed_frames(cyclic, known):
    texture = gaussian_filter(np.random.default_rng(0).normal(size=(80, 80)), 2)
    truth = np.outer(1 - np.cos(np.arange(12) * np.pi / 6), (6, -2))
    images = np.array([shift(texture, each) for each in truth], np.float32)
    track = follow(images, {t: 35 + truth[t] for t in known}, np.ones(2), cyclic)
    assert track == pytest.approx(35 + truth, abs=0.4)
    assert track[known] == pytest.approx(35 + truth[known], abs=1e-9)


def view_images(study, name, exam, series, **fields):
    """A phantom's view, placed as `phantom_images` places its stack."""
    view = study.views[name]
    turn = np.array([-ALONG_ROW, -ALONG_COLUMN, NORMAL])
    origin, down, right = np.array(astuple(view.acquisition.plane(0))) @ turn
    directions = np.r_[right, down] / view.spacing[1]
    return as_series(
        phantom_images(view),
        series,
        StudyInstanceUID=exam,
        ImageOrientationPatient=[f"{v:.8f}" for v in directions],
        ImagePositionPatient=[f"{v:.5f}" for v in ORIGIN + origin],
        **fields,
    )


def test_an_exams_views_are_read_and_give_the_same_valve(small, tmp_path):
    stack = phantom_images(small.study)
    exam = stack[0].StudyInstanceUID
    images = [
        *stack,
        *view_images(small.study, "4ch", exam, 10),
        *view_images(small.study, "4ch", exam, 11),
        *view_images(small.study, "2ch", exam, 12)[::2],
        *view_images(small.study, "2ch", exam, 13, SeriesDescription="tagging"),
        *view_images(small.study, "2ch", "1.2.3", 14),
    ]
    study = em.open_study(write_images(images, tmp_path))
    assert {name: view.shape[0] for name, view in study.views.items()} == {"11": 10, "12": 5}
    assert not study.acquisition.notes
    ours, theirs = em.Editor(study), em.Editor(small.study)
    for editor, name in [(ours, "11"), (theirs, "4ch")]:
        editor.place_landmark(name, "apex", 0, 75, 47)
        editor.confirm_landmarks(name)
    assert ours.result.indices().volume_ml == pytest.approx(
        theirs.result.indices().volume_ml, rel=1e-3
    )
    slow = ours.long_axis.scenes(ours.result, ours.edits)
    assert [len(scene.pictures) for scene in slow] == [10, 10]


def test_a_damaged_view_spoils_only_itself(small, tmp_path):
    stack = phantom_images(small.study)
    write_images([*view_images(small.study, "4ch", stack[0].StudyInstanceUID, 9), *stack], tmp_path)
    (tmp_path / "0003.dcm").write_bytes((tmp_path / "0003.dcm").read_bytes()[:-500])
    editor = em.Editor(em.open_study(tmp_path))
    (scene,) = editor.long_axis.scenes(editor.result, editor.edits)
    assert "0003.dcm" in scene.hint and not len(scene.landmarks)


@pytest.mark.parametrize("opened", ["", "sa.nii.gz"])
def test_uk_biobanks_views_are_read(small, tmp_path, opened):
    study = small.study
    cine_image(study.pixels, study.acquisition).to_filename(tmp_path / "sa.nii.gz")
    for name, view in study.views.items():
        plane, affine = view.acquisition.plane(0), np.eye(4)
        affine[:3] = np.transpose([plane.col_step, plane.row_step, 6 * plane.normal, plane.origin])
        for stem in (f"la_{name}", f"seg_la_{name}", f"la_{name}_ED"):
            nibabel.Nifti1Image(view.pixels[:].T, affine).to_filename(tmp_path / f"{stem}.nii.gz")
    editor = em.Editor(em.open_study(tmp_path / opened))
    assert list(editor.study.views) == ["la-2ch", "la-4ch"]
    for which, point in zip(("first", "second"), true_hinges(small, "2ch", 0), strict=True):
        editor.place_landmark("la-2ch", f"{which} hinge", 0, *point)
    editor.confirm_landmarks("la-2ch")
    assert editor.result.indices().volume_ml == pytest.approx(small.volume_ml, rel=0.04)


def test_three_of_a_real_exams_five_views_pass_through_the_axis(data):
    editor = em.Editor(em.open_study(data / "siemens"))
    scenes = editor.long_axis.scenes(editor.result, editor.edits)
    through = sorted(scene.name for scene in scenes if len(scene.landmarks))
    assert len(scenes) == 5 and through == ["14001", "16001", "17001"]
    for name in through:
        editor.confirm_landmarks(name)
    assert 9 < editor.result.indices().mapse_mm < 18
