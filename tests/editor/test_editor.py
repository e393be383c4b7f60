import json
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from dicom_files import SECRETS
from hypothesis import given, settings
from hypothesis import strategies as st
from results import assert_same

import napari_edgemrf as em
from napari_edgemrf import contours


def drag_wall(editor, frame=2, index=4, ray=8, by=(-3, -3)):
    start = editor.result.endo[frame, index, ray]
    assert editor.grab(em.Point(frame, index, *start), 1)
    for share in (0.3, 0.6, 1):
        editor.drag(*(start + share * np.array(by)))
    editor.release()
    return start + by


STEPS = [
    lambda e: e.set_theta({"temporal": 5}, dragging=True),
    lambda e: e.set_theta({"edge": 3, "spatial": 2}),
    lambda e: e.pin("endo", 3, 4, 60, 62),
    lambda e: e.pin("epi", 0, 2, 45, 70),
    lambda e: e.move_center(1, 4, 63, 69),
    lambda e: e.include(range(4), 0, True),
    lambda e: e.include([5], 6, False),
    lambda e: e.include([5], 6, None),
    lambda e: e.include([0], 1, False, "rv"),
    lambda e: e.set_facts(height_cm=170, weight_kg=70),
    lambda e: e.set_papillary("mass"),
    lambda e: e.click(3, 64, 68),
    lambda e: e.edit(es_frame=5),
    lambda e: e.look_at(1),
    lambda e: e.result,
    em.Editor.undo,
    em.Editor.redo,
    em.Editor.reset_theta,
]


@settings(max_examples=10)
@given(st.lists(st.sampled_from(STEPS), min_size=4, max_size=10))
def test_after_any_steps_the_editor_shows_what_segment_gives(small, steps):
    editor = em.Editor(small.study)
    for step in steps:
        step(editor)
    assert_same(
        editor.result, em.segment(editor.study, theta=editor.state.theta, edits=editor.edits)
    )


def test_a_drag_is_one_step_to_undo_and_its_pin_can_be_moved_and_removed(dicom_result):
    editor = em.Editor(dicom_result)
    end = drag_wall(editor)
    dragged = editor.result
    assert editor.edits.pins == (em.Pin("endo", 2, 4, *end),)
    editor.undo()
    assert_same(editor.result, dicom_result)
    editor.redo()
    assert_same(editor.result, dragged)
    assert editor.grab(em.Point(2, 4, *end), 1)
    editor.drag(*(end + 1))
    assert editor.edits.pins == (em.Pin("endo", 2, 4, *(end + 1)),)
    assert editor.unpin(em.Point(2, 4, *(end + 1)), 1)
    assert_same(editor.result, dicom_result)


def test_the_visible_slice_is_solved_first(dicom_result):
    editor, updates = em.Editor(dicom_result), []
    editor.run()
    before = editor.result
    editor.subscribe(updates.append)
    editor.look_at(2)
    editor.set_theta({"spatial": 30})
    after = editor.result
    first = next(update for update in updates if update.result)
    assert not first.settled
    np.testing.assert_array_equal(first.result.endo[:, 2], after.endo[:, 2])
    np.testing.assert_array_equal(first.result.endo[:, 5], before.endo[:, 5])


def test_a_model_that_cannot_take_the_corrections_is_refused_at_once(dicom_result):
    editor = em.Editor(dicom_result)
    editor.pin("epi", 0, 4, 45, 70)
    with pytest.raises(em.EdgeMRFError, match="only the endocardium"):
        editor.set_model("paper")
    assert (len(editor.result.edits.pins), editor.result.provenance.model) == (1, "default")


def test_a_drawn_contour_bends_when_dragged_and_can_be_removed(dicom_result):
    editor, drawn = em.Editor(dicom_result), dicom_result.endo[2, 4]
    editor.draw("endo", 2, 4, drawn)
    end = drag_wall(editor, by=(-2, -2))
    moves = contours.distances(editor.result.endo[2, 4], drawn)
    assert contours.distances(end[None], editor.result.endo[2, 4]) < 0.5
    assert np.abs(np.diff(moves)).max() < 0.3 * moves.max()
    assert editor.unpin(em.Point(2, 4, *end), 1)
    assert_same(editor.result, dicom_result)


def test_the_insertion_point_can_be_dragged_and_turns_the_segments(dicom_result):
    editor = em.Editor(dicom_result)
    point, target = dicom_result.insertion(), dicom_result.epi[0, dicom_result.insertion().slice, 5]
    assert editor.grab(point, 1)
    editor.drag(*target)
    moved = editor.result.insertion()
    assert (moved.row, moved.col) == pytest.approx(target, abs=0.3)
    assert not np.allclose(
        editor.result.segments().ed_thickness_mm, dicom_result.segments().ed_thickness_mm
    )


def test_doubts_are_walked_by_the_ejection_fraction_at_stake(result):
    error = np.zeros_like(result.confidence)
    error[7, 0], error[7, 1], error[0, 7] = 0.5, 0.3, 0.3
    endo = replace(result.of("endo"), share_error=error, area_error=0 * error)
    editor = em.Editor(replace(result, contours={"endo": endo}))
    walk = [editor.next_doubt() for _ in range(4)]
    assert [(doubt.frame, doubt.slice) for doubt in walk] == [(7, 0), (7, 1), (0, 7), (7, 0)]
    assert walk[0].left_out


def test_fitting_theta_to_one_small_pin_changes_nothing(dicom_result):
    editor = em.Editor(dicom_result)
    drag_wall(editor, by=(-0.5, -0.5))
    before, after = editor.fit_theta()
    assert (before, editor.state.theta) == (after, dicom_result.theta)


def test_fitting_theta_comes_closer_to_the_corrections_and_saves_as_a_model(small, tmp_path):
    editor = em.Editor(small.study)
    editor.set_theta({"edge": 800, "spatial": 0.01})
    editor.draw("endo", 3, 3, small.endo[3, 3])
    before, after = editor.fit_theta()
    assert after < 0.7 * before
    editor.save_model(tmp_path / "mine.edgemodel")
    assert em.segment(small.study, model=tmp_path / "mine.edgemodel").theta == editor.state.theta


def test_saved_work_reopens_exactly_and_editing_goes_on(dicom_result, tmp_path):
    editor = em.Editor(dicom_result)
    drag_wall(editor)
    editor.draw("epi", 0, 3, dicom_result.epi[0, 3] + 0.5)
    editor.set_theta({"temporal": 3})
    editor.edit(ed_frame=1, added=[(0, 0)])
    reopened = em.load(editor.save(tmp_path / "work.edgemrf"))
    assert reopened.study is None
    assert_same(reopened, editor.result)
    assert (reopened.edits, reopened.theta) == (editor.edits, editor.state.theta)
    again = em.Editor(reopened)
    for each in (editor, again):
        each.pin("endo", 5, 2, 60, 62)
    assert_same(again.result, editor.result)


def test_work_from_a_model_that_is_gone_keeps_its_untouched_slices(small, tmp_path):
    gone = replace(em.load_model("sunnybrook"), name="gone")
    saved = em.segment(small.study, model=gone, theta={"spatial": 2})
    replace(saved, provenance=replace(saved.provenance, model_digest="0")).save(
        tmp_path / "w.edgemrf"
    )
    editor = em.Editor(em.load(tmp_path / "w.edgemrf", small.study))
    editor.run()
    assert_same(editor.result, saved)
    end = drag_wall(editor)
    np.testing.assert_array_equal(editor.result.endo[:, :4], saved.endo[:, :4])
    assert contours.distances(end[None], editor.result.endo[2, 4]) < 0.5


def test_saved_work_holds_no_identifier_path_or_pickle(dicom_result, dicom_folder, tmp_path):
    dicom_result.save(tmp_path / "work.edgemrf")
    with zipfile.ZipFile(tmp_path / "work.edgemrf") as file:
        text = file.read("work.json").decode()
        for name in set(file.namelist()) - {"work.json"}:
            assert np.load(file.open(name), allow_pickle=False).dtype.kind in "fi"
    assert json.loads(text)["format"] == 2
    assert not any(secret in text for secret in [*SECRETS.values(), dicom_folder.name, "/"])


def test_moved_images_are_asked_for_and_different_ones_refused(dicom_folder, phantom, tmp_path):
    shutil.copytree(dicom_folder, tmp_path / "here")
    em.segment(em.open_study(tmp_path / "here")).save(tmp_path / "w.edgemrf")
    (tmp_path / "here").rename(tmp_path / "there")
    with pytest.raises(em.MovedImagesError):
        em.Editor(em.load(tmp_path / "w.edgemrf"))
    pixels = np.array(em.open_study(dicom_folder).images)
    pixels[0, 0, 0, 0] += 1
    for other in (phantom.study, em.Study(pixels)):
        with pytest.raises(em.DifferentImagesError):
            em.load(tmp_path / "w.edgemrf", other)
    em.load(tmp_path / "w.edgemrf", tmp_path / "there")
    assert em.Editor(em.load(tmp_path / "w.edgemrf")).study.path == tmp_path / "there"


@pytest.mark.parametrize("opener", [em.load, em.load_model])
def test_a_damaged_or_newer_file_gets_a_clear_error(result, tmp_path, opener):
    path = tmp_path / "file"
    (result if opener is em.load else em.load_model()).save(path)
    whole = path.read_bytes()
    flipped = bytearray(whole)
    flipped[len(whole) // 2] ^= 255
    for content in (b"", whole[: len(whole) // 2], flipped):
        path.write_bytes(content)
        with pytest.raises(em.EdgeMRFError, match="cannot be read"):
            opener(path)
    with zipfile.ZipFile(path, "w") as file:
        for name in ("work.json", "model.json"):
            file.writestr(name, '{"format": 99}')
    with pytest.raises(em.EdgeMRFError, match="update napari-edgemrf"):
        opener(path)


def test_a_refused_edit_leaves_the_later_ones_standing(dicom_result):
    editor = em.Editor(dicom_result)
    editor.pin("endo", 1, 3, 60, 62)
    editor.draw("endo", 0, 4, [(2, 2), (2, 9), (9, 9)])
    editor.pin("endo", 2, 5, 60, 62)
    editor.set_theta({"spatial": 2})
    with pytest.raises(em.EdgeMRFError, match="around the centre"):
        _ = editor.result
    pins = em.Pin("endo", 1, 3, 60, 62), em.Pin("endo", 2, 5, 60, 62)
    assert (editor.result.edits.pins, editor.result.theta["spatial"]) == (pins, 2)
    editor.undo()
    editor.undo()
    assert editor.result.edits.pins == pins[:1]


def test_drawing_on_a_contour_that_was_left_out_brings_it_back(dicom_result):
    editor = em.Editor(dicom_result)
    editor.include([0], 4, False)
    assert np.isnan(editor.result.endo[0, 4]).all()
    editor.draw("endo", 0, 4, dicom_result.endo[0, 4])
    assert editor.result.indices().mass_g == pytest.approx(dicom_result.indices().mass_g, rel=0.01)
    assert contours.distances(dicom_result.endo[0, 4], editor.result.endo[0, 4]).max() < 0.5


def test_a_cavity_can_be_left_out_without_its_muscle_and_made_automatic_again(dicom_result):
    editor = em.Editor(dicom_result)
    apex = np.flatnonzero(dicom_result.coverage["endo"][0])[-1]
    editor.include([0], apex, False, "endo")
    assert [editor.result.coverage[wall][0, apex] for wall in ("endo", "epi")] == [0, 1]
    editor.include([0], apex, None)
    assert_same(editor.result, dicom_result)


def test_an_editor_moved_to_other_facts_keeps_its_history(dicom_result):
    editor = em.Editor(dicom_result)
    editor.edit(es_frame=5)
    moved = editor.moved_to(editor.study.with_facts(height_cm=180, weight_kg=80))
    assert (moved.result.indices().es_frame, moved.result.indices().bsa_m2) == (5, 2)
    moved.undo()
    moved.undo()
    assert_same(moved.result, dicom_result)
    assert editor.result.indices().es_frame == 5


@pytest.mark.parametrize(
    "call",
    [
        lambda r, path: em.open_study(path, spacing=1.5),
        lambda r, path: em.Study(r.study.images, 1.5),
        lambda r, path: em.Study(r.study.images, missing=[(99, 0)]),
        lambda r, path: em.segment(r.study, theta=[1, 2]),
        lambda r, path: em.segment(r.study.images),
        lambda r, path: em.segment(r.study, papillary="muscle"),
        lambda r, path: em.Edits(pins=[("endo", 0, 0, 1, 1)]),
        lambda r, path: em.Pin("aorta", 0, 0, 1, 1),
        lambda r, path: em.Editor(path),
        lambda r, path: em.Editor(r).set_theta([1]),
        lambda r, path: em.Editor(r).include(3, 1, True),
        lambda r, path: em.Editor(r).edit(colour=1),
        lambda r, path: em.export(r.study, path),
        lambda r, path: em.segment_cohort(path, path, spacing=2),
        lambda r, path: r.indices(height_cm="tall"),
        lambda r, path: r.save(None),
    ],
)
def test_a_wrong_type_of_argument_is_our_own_error(dicom_result, dicom_folder, call):
    with pytest.raises(em.EdgeMRFError):
        call(dicom_result, dicom_folder)
