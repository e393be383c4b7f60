import gc
import time

import pytest
from results import assert_same

import napari_edgemrf as em

PINS = [em.Pin("endo", frame, 4, 60, 62) for frame in range(4)]


def pinned(source, *pins, **options):
    editor = em.Editor(source, **options)
    editor.edit(pins=[*editor.edits.pins, *pins])
    editor.run()
    _ = editor.result
    return editor


def crash(source, *pins):
    result = pinned(source, *pins).result
    gc.collect()
    return result


def test_unsaved_work_is_offered_with_its_time_and_size_and_restoring_is_one_step(dicom_result):
    lost = crash(dicom_result, *PINS[:2])
    editor = pinned(dicom_result.study)
    assert editor.recoverable.corrections == 2
    assert abs(editor.recoverable.time - time.time()) < 60
    assert str(editor.recoverable).startswith("2 unsaved corrections from ")
    editor.recover()
    assert_same(editor.result, lost)
    assert editor.recoverable is None
    editor.undo()
    assert_same(editor.result, dicom_result)


@pytest.mark.parametrize("save", [em.Editor.save, lambda editor, path: editor.result.save(path)])
def test_saved_work_is_not_offered(dicom_result, tmp_path, save):
    editor = pinned(dicom_result, PINS[0])
    assert editor.unsaved
    save(editor, tmp_path / "w.edgemrf")
    assert not editor.unsaved
    assert pinned(dicom_result.study).recoverable is None


def test_restoring_never_replaces_newer_work(dicom_result, tmp_path):
    path = pinned(dicom_result, *PINS[:2]).save(tmp_path / "w.edgemrf")
    older = pinned(em.load(path), PINS[2])
    older.edit(es_frame=5)
    _ = older.result
    newer = em.Editor(em.load(path), path=path)
    newer.edit(pins=[PINS[0], PINS[3]], es_frame=6)
    newer.save()
    editor = pinned(em.load(path))
    assert editor.recoverable.corrections == 1
    editor.recover()
    assert (set(editor.edits.pins), editor.edits.es_frame) == ({PINS[0], *PINS[2:]}, 6)


def test_an_unsaved_removal_is_restored_too(dicom_result, tmp_path):
    path = pinned(dicom_result, *PINS[:2]).save(tmp_path / "w.edgemrf")
    first = em.Editor(em.load(path))
    first.edit(pins=PINS[:1])
    _ = first.result
    second = pinned(em.load(path))
    second.recover()
    assert second.edits.pins == (PINS[0],)


def test_one_viewer_cannot_discard_anothers_work_but_a_crashed_ones_goes(dicom_result):
    alive = pinned(dicom_result, PINS[0])
    pinned(dicom_result).recover(keep=False)
    assert pinned(dicom_result).recoverable.work.edits == alive.edits
    del alive
    gc.collect()
    pinned(dicom_result).recover(keep=False)
    assert pinned(dicom_result).recoverable is None


@pytest.mark.parametrize(
    "change",
    [
        lambda editor: editor.click(4, 64, 68),
        lambda editor: editor.set_theta({"spatial": 3}),
        lambda editor: editor.set_model("sunnybrook"),
        lambda editor: editor.set_facts(spacing=(9, 2, 2)),
    ],
)
def test_clicks_theta_the_model_and_the_spacing_count_as_work(dicom_result, tmp_path, change):
    first = em.Editor(dicom_result)
    change(first)
    lost = first.result
    second = pinned(dicom_result.study)
    second.recover()
    assert_same(second.result, lost)
    path = second.save(tmp_path / "work.edgemrf")
    with pytest.raises(em.ConflictError):
        dicom_result.save(path)
    assert "Corrected by a user" in em.export(em.load(path), tmp_path, "report")[0].read_text(
        "utf-8"
    )


def test_restoring_brings_back_the_spacing_that_the_study_was_opened_with(dicom_folder):
    lost = crash(em.open_study(dicom_folder, spacing=(7, 2, 2)), PINS[0])
    editor = pinned(em.open_study(dicom_folder))
    editor.recover()
    assert_same(editor.result, lost)
