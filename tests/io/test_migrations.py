"""What release 0.1.0 stored opens whole, and work on it goes on."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from dicom_files import phantom_images, write_images
from results import all_text, assert_same, summary

import napari_edgemrf as em
from napari_edgemrf import contours
from napari_edgemrf.io.results_folder import ResultsFolder

RELEASED = Path(__file__).parents[1] / "released/1"
PIXELS, SPACING = np.load(RELEASED / "phantom.npz").values()
NUMBERS = ("ef_percent", "edv_ml", "esv_ml", "mass_g", "ed_frame", "es_frame", "ed_slices")


@pytest.fixture
def scan(tmp_path):
    return write_images(phantom_images(em.Study(PIXELS, SPACING)), tmp_path / "scan")


def test_saved_work_gives_the_same_numbers_edits_and_labels():
    work, then = (
        em.load(RELEASED / "work.edgemrf"),
        json.loads((RELEASED / "indices.json").read_text()),
    )
    now = work.indices().scalars()
    assert {k: now[k] for k in now if k in then} == pytest.approx(
        {k: then[k] for k in now if k in then}
    )
    assert work.segments().ed_thickness_mm == pytest.approx(
        then["segments"]["ed_thickness_mm"], abs=1e-3
    )
    np.testing.assert_array_equal(work.labels(), np.load(RELEASED / "labels.npz")["labels"])
    edits = work.edits
    assert (len(edits.pins), len(edits.centers), edits.dropped, edits.added) == (
        1,
        1,
        ((0, 4),),
        ((2, 0),),
    )
    assert (work.indices().rv_edv_ml, np.isnan(work.rv).all()) == (None, True)


def test_editing_goes_on_and_changes_only_its_own_slice_however_often_it_is_reopened(
    scan, tmp_path
):
    path = shutil.copy(RELEASED / "work.edgemrf", tmp_path)
    before = em.load(path)
    for frame in (0, 3):
        editor = em.Editor(em.load(path, scan), path=path)
        editor.run()
        assert_same(editor.result, em.load(path, scan))
        target = before.endo[frame, 1, 8] - 1
        editor.pin("endo", frame, 1, *target)
        after = em.load(editor.save())
        assert contours.distances(target[None], after.endo[frame, 1]) < 0.5
        np.testing.assert_array_equal(after.endo[:, 2:], before.endo[:, 2:])
        assert set(before.edits.pins) < set(after.edits.pins)
    assert_same(em.load(em.versions(path)[-1]), before)


def test_a_sunnybrook_export_needs_the_images_for_their_numbers(scan, tmp_path):
    with pytest.raises(em.MovedImagesError):
        em.export(em.load(RELEASED / "work.edgemrf"), tmp_path, "sunnybrook")
    work = em.load(RELEASED / "work.edgemrf", scan)
    (folder,) = em.export(em.load(RELEASED / "work.edgemrf"), tmp_path, "sunnybrook")
    written = np.loadtxt(folder / "IM-0001-0017-icontour-auto.txt")
    assert written[:, ::-1] == pytest.approx(work.endo[1, 3], abs=1e-3)


def test_a_model_still_gives_its_two_walls():
    study = em.Study(PIXELS, SPACING)
    found, then = em.segment(study, model=RELEASED / "lab.edgemodel"), np.load(RELEASED / "lab.npz")
    assert found.theta["temporal"] == 1
    for wall in ("endo", "epi"):
        assert getattr(found, wall)[:, 3] == pytest.approx(then[wall], abs=0.3)
    assert np.isnan(found.rv).all()
    assert em.load_model(RELEASED / "paper.edgemodel").theta["edge"] == 20


def test_a_results_folder_keeps_its_numbers_reviews_and_work_through_new_names(tmp_path):
    out = tmp_path / "out"
    shutil.unpack_archive(RELEASED / "results.zip", out)
    before = summary(out)
    ResultsFolder.existing(out).summarize()
    for column in (*NUMBERS, "review", "review_reason", "edited", "model"):
        assert [row[column] for row in summary(out).values()] == [
            row[column] for row in before.values()
        ]
    assert em.compare(out, out)["ef_percent"].count == 3

    turned = {"plain": PIXELS, "accepted": PIXELS[:, :, ::-1], "excluded": PIXELS[..., ::-1]}
    turned["tuned"] = PIXELS.swapaxes(2, 3)
    for name, pixels in turned.items():
        np.save(tmp_path / f"{name}.npy", pixels)
    lines = [f"{name}.npy,S{number}" for number, name in enumerate(turned)]
    (tmp_path / "list.csv").write_text("\n".join(["path,pseudonym", *lines]))
    cohort = em.segment_cohort(tmp_path / "list.csv", out, spacing=SPACING, workers=1)
    plain, accepted, excluded, tuned = (summary(out)[f"S{number}"] for number in range(4))
    assert plain["rv_edv_ml"]
    assert (accepted["review"], excluded["review_reason"]) == ("accepted", "breathing")
    for name, row in [("accepted", accepted), ("tuned", tuned)]:
        assert [row[k] for k in (*NUMBERS, "edited")] == [
            before[name][k] for k in (*NUMBERS, "edited")
        ]
    assert "different models" in cohort.warnings[0]
    assert "plain" not in all_text(out)
