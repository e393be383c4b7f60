"""The table is always the saved work, whatever happens between two runs or during one."""

import json
import os
import shutil
from contextlib import nullcontext
from functools import partial

import pytest
from dicom_files import phantom_images, write_images
from results import all_text, summary, write_studies

import napari_edgemrf as em
from napari_edgemrf.cli import main
from napari_edgemrf.cohort import run, workers
from napari_edgemrf.cohort.job import Job
from napari_edgemrf.io.results_folder import ResultsFolder


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    home = tmp_path_factory.mktemp("first")
    em.segment_cohort(write_studies(home / "scans", 3), home / "out", workers=1)
    return home


@pytest.fixture
def out(first_run, tmp_path, monkeypatch):
    """A results folder beside its scans. Later runs start no processes, which is quicker."""
    monkeypatch.setattr(run, "on_cores", lambda _: nullcontext(workers.in_this_process))
    shutil.copytree(first_run, tmp_path, dirs_exist_ok=True)
    em.segment_cohort(tmp_path / "scans", tmp_path / "out")
    return tmp_path / "out"


def opened(out, name):
    path = out / name / "work.edgemrf"
    return em.Editor(em.load(path), path=path)


def corrected(out, name):
    editor = opened(out, name)
    editor.include(range(6), 3, counted=False)
    editor.save()
    return editor


def record(out, name):
    return next(r for r in ResultsFolder(out).records() if r.study == name)


def review(out, name, decision, reason=""):
    ResultsFolder(out).review(record(out, name), decision, reason, opened(out, name).result)


def listed(out, *lines, header="path,pseudonym"):
    (out.parent / "list.csv").write_text("\n".join([header, *lines]))
    return em.segment_cohort(out.parent / "list.csv", out)


def test_a_save_renews_the_outputs_and_the_row_and_withdraws_an_acceptance(out):
    review(out, "p0", "accepted")
    em.export(opened(out, "p0").result, out / "p0", "csv")
    assert summary(out)["p0"]["review"] == "accepted"
    before = (out / "p0/contours.csv").read_text()
    expected = corrected(out, "p0").result.indices().edv_ml
    row = summary(out)["p0"]
    assert (row["review"], row["edited"]) == ("", "True")
    assert float(row["edv_ml"]) == pytest.approx(expected, abs=1e-3)
    assert json.loads((out / "p0/indices.json").read_text())["edv_ml"] == expected
    assert (out / "p0/contours.csv").read_text() != before


def test_a_reviewer_who_only_accepts_erases_no_correction_or_exclusion(out):
    folder, late = (
        ResultsFolder(out),
        {n: (record(out, n), opened(out, n).result) for n in ("p0", "p1")},
    )
    edits = corrected(out, "p0").edits
    review(out, "p1", "excluded", "motion")
    for seen, result in late.values():
        with pytest.raises(em.ConflictError):
            folder.review(seen, "accepted", "", result)
    assert em.load(out / "p0/work.edgemrf").edits == edits
    assert [summary(out)[name]["review"] for name in late] == ["", "excluded"]


def test_what_is_saved_while_a_study_is_being_segmented_stays(out):
    done = []

    def meanwhile(*_):
        if not done:
            done.append(corrected(out, "p0").edits)
            review(out, "p0", "excluded", "motion")

    em.segment_cohort(out.parent / "scans/p0.nii", out, theta={"spatial": 2}, progress=meanwhile)
    assert em.load(out / "p0/work.edgemrf").edits == done[0]
    assert summary(out)["p0"]["review_reason"] == "motion"


def test_a_study_is_known_by_its_images_through_moves_and_new_names(out):
    review(out, "p0", "excluded", "motion")
    editor, before = corrected(out, "p1"), summary(out)
    (out.parent / "scans").rename(out.parent / "moved")
    em.segment_cohort(out.parent / "moved", out)
    assert summary(out) == before
    for names in ("ABC", "BCA"):
        listed(
            out,
            *(f"moved/p{i}.nii,{name},7" for i, name in enumerate(names)),
            header="path,pseudonym,series",
        )
        rows = summary(out)
        assert set(rows) == {path.name for path in out.glob("[!.]*/")} == set(names)
        assert (rows[names[0]]["review"], rows[names[1]]["edv_ml"]) == (
            "excluded",
            before["p1"]["edv_ml"],
        )
    editor.edit(es_frame=4)
    assert editor.save() == out / "C/work.edgemrf"
    assert summary(out)["C"]["es_frame"] == "4"
    assert not (out / "p1").exists()


def test_new_facts_reach_corrected_work_and_only_a_spacing_withdraws_its_acceptance(out):
    corrected(out, "p0")
    review(out, "p0", "accepted")
    before = summary(out)["p0"]
    listed(out, "scans/p0.nii,p0,180,80", header="path,pseudonym,height,weight")
    assert (summary(out)["p0"]["review"], summary(out)["p0"]["bsa_m2"]) == ("accepted", "2.0")
    slice_mm, *pixel_mm = opened(out, "p0").study.spacing
    for _ in range(2):
        em.segment_cohort(out.parent / "scans/p0.nii", out, spacing=(1.2 * slice_mm, *pixel_mm))
        row = summary(out)["p0"]
        assert float(row["edv_ml"]) == pytest.approx(1.2 * float(before["edv_ml"]), abs=0.01)
        assert (row["review"], row["edited"]) == ("", "True")


def test_a_study_that_fails_or_leaves_keeps_only_a_users_work_and_can_come_back(out):
    corrected(out, "p1")
    review(out, "p1", "accepted")
    before, scans = summary(out), out.parent / "scans"
    shutil.copytree(scans, out.parent / "copy")
    (scans / "p0.nii").write_text("no")
    (scans / "p1.nii").unlink()
    cohort = em.segment_cohort(scans, out)
    assert (len(cohort.failures), cohort.left) == (1, 1)
    assert {name: row["status"] == "failed" for name, row in summary(out).items()} == {
        "p0": True,
        "p2": False,
    }
    assert not (out / "p0").exists()
    assert [path.name for path in (out / "p1").glob("[!.]*")] == ["work.edgemrf"]
    shutil.copytree(out.parent / "copy", scans, dirs_exist_ok=True)
    em.segment_cohort(scans, out)
    assert summary(out) == before


def test_other_images_under_a_corrected_studys_name_fail_and_keep_the_work(out):
    edits = corrected(out, "p0").edits
    write_studies(out.parent / "more", 4)
    (out.parent / "more/p3.nii").replace(out.parent / "scans/p0.nii")
    assert "other images" in em.segment_cohort(out.parent / "scans", out).failures[0]
    assert em.load(out / "p0/work.edgemrf").edits == edits


def test_deleting_the_work_starts_a_study_over(out):
    before = summary(out)
    corrected(out, "p0")
    review(out, "p0", "accepted")
    (out / "p0/work.edgemrf").unlink()
    em.segment_cohort(out.parent / "scans", out)
    assert summary(out) == before


def test_rows_from_different_models_are_pointed_out_everywhere(out, capsys):
    corrected(out, "p0")
    assert (
        main(["segment", str(out.parent / "scans"), "-o", str(out), "--model", "sunnybrook"]) == 0
    )
    assert "different models" in capsys.readouterr().out
    assert "different models" in (out / "index.html").read_text("utf-8")
    assert ["This row has model default" in row["notes"] for row in summary(out).values()] == [
        1,
        0,
        0,
    ]


def test_with_a_pseudonym_no_part_of_a_path_reaches_the_results(small, tmp_path, monkeypatch):
    monkeypatch.setattr(run, "on_cores", lambda _: nullcontext(workers.in_this_process))
    scans, images = tmp_path / "Hospital", phantom_images(small.study)
    write_images(images, scans / "Doe_good")
    write_images(images, scans / "Doe_cut", "Doe_{:04}.dcm".format)
    os.truncate(scans / "Doe_cut/Doe_0013.dcm", 900)
    shutil.make_archive(scans / "Doe_zip", "zip", scans, "Doe_cut")
    (scans / "Doe_empty").mkdir()
    (scans / "Doe_acdc").mkdir()
    for name in ("Doe.nii.gz", "Doe.npy", "Doe.tif", "Doe.mat", "Doe.zip", "Doe_acdc/Doe_4d.nii"):
        (scans / name).write_text("no")
    paths = [*scans.iterdir(), scans / "Doe_gone"]
    cohort = listed(tmp_path / "out", *(f"{path},S{i}" for i, path in enumerate(paths)))
    assert len(cohort.failures) == len(paths) - 1
    assert all("Doe" in reason for reason in cohort.failures)
    text = all_text(tmp_path / "out")
    assert "cannot be read as NIfTI" in text
    assert not any(part in text for part in ("Doe_", "Doe.", "Hospital", tmp_path.name))


class Lethal(Job):
    def run(self, progress=None):
        if self.entry.name == "p1":
            os._exit(1)
        return super().run(progress)


@pytest.mark.parametrize("count", [1, 2])
def test_a_study_that_kills_its_worker_fails_alone(first_run, tmp_path, monkeypatch, count):
    monkeypatch.setattr(run, "Job", Lethal)
    segment = partial(em.segment_cohort, first_run / "scans", tmp_path, workers=count)
    assert [row["status"] == "failed" for row in segment().rows] == [False, True, False]
    assert "worker died" in segment().failures[0]
