from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import pytest
from dicom_files import phantom_images, write_images
from results import assert_same

import napari_edgemrf as em

PINS = [em.Pin("endo", frame, 4, 60, 62) for frame in range(6)]


@pytest.fixture
def path(dicom_result, tmp_path):
    """Saved work with five pins."""
    editor = em.Editor(dicom_result)
    editor.edit(pins=PINS[:5])
    return editor.save(tmp_path / "work.edgemrf")


def opened(path):
    return em.Editor(em.load(path), path=path)


def test_work_that_has_not_seen_the_corrections_does_not_replace_them(dicom_result, path):
    other = em.segment(dicom_result.study, edits=em.Edits(pins=PINS[5:]))
    for write in (
        dicom_result.save,
        other.save,
        other.protect,
        em.Editor(other).save,
        lambda _: em.export(other, path.parent),
    ):
        with pytest.raises(em.ConflictError, match="corrections that would be lost"):
            write(path)
    assert em.load(path).edits.pins == tuple(PINS[:5])
    assert not (path.parent / "report.html").exists()
    em.segment(dicom_result.study, edits=em.Edits(pins=PINS)).save(path)


def test_the_work_on_other_images_is_never_replaced(dicom_result, result, path, tmp_path):
    dicom_result.save(plain := tmp_path / "plain.edgemrf")
    for target in (path, plain):
        with pytest.raises(em.ConflictError, match="other images"):
            replace(result, edits=em.Edits(pins=PINS)).save(target)


def test_a_users_own_undo_and_removal_save(path):
    editor = opened(path)
    editor.clear_pins(0, 4)
    editor.save()
    assert em.load(path).edits.pins == tuple(PINS[1:5])
    editor.pin("endo", 5, 4, 60, 62)
    editor.result.save(path)
    editor.undo()
    editor.undo()
    editor.save()
    assert em.load(path).edits.pins == tuple(PINS[:5])


@pytest.mark.parametrize("change", [lambda e: e.edit(es_frame=5), lambda e: e.clear_pins(0, 4)])
def test_what_another_editor_saved_meanwhile_is_not_erased(path, change):
    first, second = opened(path), opened(path)
    change(first)
    first.save()
    with pytest.raises(em.ConflictError):
        second.save()
    assert em.load(path).edits == first.edits


def test_an_earlier_result_of_the_same_editor_has_not_seen_its_later_corrections(path):
    editor = opened(path)
    before = editor.result
    editor.edit(es_frame=5)
    editor.save()
    with pytest.raises(em.ConflictError):
        before.save(path)


def test_of_saves_at_one_moment_exactly_one_wins(dicom_result, tmp_path):
    def save(result):
        with suppress(em.ConflictError):
            return result.save(tmp_path / "w") and result.edits

    results = [em.segment(dicom_result.study, edits=em.Edits(pins=[pin])) for pin in PINS[:4]]
    with ThreadPoolExecutor(len(results)) as pool:
        winners = list(filter(None, pool.map(save, results)))
    assert winners == [em.load(tmp_path / "w").edits]


def test_a_replaced_version_can_be_had_back(dicom_result, path):
    five = em.load(path)
    five.save(path)
    assert em.versions(path) == []
    dicom_result.save(path, overwrite=True)
    em.load(em.versions(path)[0]).save(path, overwrite=True)
    assert_same(em.load(path), five)
    assert [len(em.load(each).edits.pins) for each in em.versions(path)] == [0, 5]


def test_reopening_never_changes_a_number(dicom_folder, tmp_path):
    first = em.segment(em.open_study(dicom_folder, spacing=(12.5, 2, 2)))
    path = first.save(tmp_path / "w.edgemrf")
    for _ in range(2):
        editor = opened(path)
        editor.edit(es_frame=5)
        _ = editor.result
        editor.edit(es_frame=None)
        editor.save()
        assert_same(em.load(path, dicom_folder), first)


def test_a_sunnybrook_export_is_the_same_without_the_images(small, tmp_path):
    images = phantom_images(small.study, positions=range(0, -80, -10))
    result = em.segment(em.open_study(write_images(images, tmp_path / "scan")))
    saved = em.load(result.save(tmp_path / "w.edgemrf"))
    (tmp_path / "scan").rename(tmp_path / "gone")
    exports = [
        em.export(each, tmp_path / name, "sunnybrook")[0]
        for name, each in [("a", result), ("b", saved)]
    ]
    first, second = ({p.name: p.read_text() for p in folder.iterdir()} for folder in exports)
    assert first == second
