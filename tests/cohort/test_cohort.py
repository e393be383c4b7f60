import csv
import re
import shutil
import subprocess
import sys
import threading
import time

import psutil
import pytest
from array_files import write_york
from dicom_files import phantom_images, write_images
from distributed import LocalCluster
from results import summary, write_studies

import napari_edgemrf as em
from napari_edgemrf.cli import main
from napari_edgemrf.cohort.listing import Entry, enclosing_study, list_studies
from napari_edgemrf.io.results_folder import ResultsFolder


def segment(*arguments):
    return main(["segment", *map(str, arguments)])


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    return write_studies(tmp_path_factory.mktemp("studies"), 6)


@pytest.fixture(scope="module")
def local_run(studies, tmp_path_factory):
    folder = tmp_path_factory.mktemp("local")
    assert segment(studies, "-o", folder) == 0
    return folder


@pytest.fixture
def results(local_run, tmp_path):
    return shutil.copytree(local_run, tmp_path / "results")


def test_the_summary_has_the_numbers_that_python_gives(studies, local_run):
    expected = em.segment(em.open_study(studies / "p2.nii")).indices()
    row = summary(local_run)["p2"]
    assert float(row["ef_percent"]) == pytest.approx(expected.ef_percent, abs=1e-3)
    assert (row["model"], row["version"], row["edited"], row["bsa_m2"]) == (
        "default",
        em.__version__,
        "False",
        "",
    )
    assert {path.name for path in (local_run / "p2").iterdir()} == {
        "work.edgemrf", "labels.nii.gz", "indices.json", "report.html", "slices.csv"
    }  # fmt: skip
    order = sorted(
        summary(local_run).values(), key=lambda r: (r["status"] == "ok", float(r["confidence"]))
    )
    page = (local_run / "index.html").read_text()
    assert page.index(f">{order[0]['study']}<") < page.index(f">{order[-1]['study']}<")


def test_a_bad_study_fails_alone_and_like_names_do_not_collide(studies, tmp_path, capsys):
    for site, source in [("a", "p0.nii"), ("b", "p1.nii")]:
        (tmp_path / site).mkdir()
        shutil.copy(studies / source, tmp_path / site / "scan.nii")
    (tmp_path / "bad.nii").write_text("no")
    paths = [tmp_path / "a/scan.nii", tmp_path / "bad.nii", tmp_path / "b/scan.nii"]
    assert segment(*paths, "-o", tmp_path / "out", "--workers", 1) == 1
    assert len(capsys.readouterr().err.splitlines()) == 1
    rows = summary(tmp_path / "out")
    assert (rows["bad"]["status"], rows["bad"]["ef_percent"]) == ("failed", "")
    assert "cannot be read" in rows["bad"]["message"]
    assert str(tmp_path) not in rows["bad"]["message"]
    assert rows["scan"]["edv_ml"] != rows["scan-2"]["edv_ml"]
    segment(*paths[::-1], "-o", tmp_path / "out", "--workers", 1)
    assert summary(tmp_path / "out") == rows


def test_a_list_gives_pseudonyms_that_stay_text(studies, tmp_path):
    names = ["=1+1", "../../up", "<b>x</b>", "心臓 ٣"]
    lines = [f"{studies}/p{i}.nii;{name};180;80,0" for i, name in enumerate(names)]
    text = "\r\n".join(["My cohort;;;", "Path;Pseudonym;Height (cm);Weight", *lines, ";;;"])
    (tmp_path / "list.csv").write_text(text, "utf-8-sig")
    assert segment(tmp_path / "list.csv", "-o", tmp_path / "a/out", "--workers", 1) == 0
    rows = summary(tmp_path / "a/out")
    assert set(rows) == {"'=1+1", *names[1:]}
    assert {row["bsa_m2"] for row in rows.values()} == {"2.0"}
    assert (
        len(list(tmp_path.rglob("report.html")))
        == len(list(tmp_path.glob("a/out/*/report.html")))
        == 4
    )
    assert "<b>x" not in (tmp_path / "a/out/index.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file\na.nii", "column named path"),
        ("path,height\na.nii,tall", "line 2: height_cm"),
        ("path,weight_lb\na.nii,150", "weight_lb"),
        ("path,pseudonym\na.nii,", "line 2 lacks"),
    ],
)
def test_an_ambiguous_list_names_the_cause(tmp_path, text, cause):
    (tmp_path / "list.csv").write_text(text)
    with pytest.raises(em.EdgeMRFError, match=cause):
        list_studies([tmp_path / "list.csv"], tmp_path / "out")


def test_folders_are_told_apart_into_studies(small, tmp_path):
    for name in ("ann", "site/bob"):
        write_images(
            phantom_images(small.study)[:30], tmp_path / name, lambda i: f"Se{i // 10}/{i}"
        )
    (tmp_path / "notes").mkdir()
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken/1.dcm").write_text("no")
    found = list_studies([tmp_path], tmp_path / "out")
    assert [entry.name for entry in found][:2] == ["ann", "broken"]
    assert len(found) == 3
    assert list_studies([tmp_path / "ann"], tmp_path / "out") == [Entry(tmp_path / "ann", "ann")]
    assert enclosing_study(tmp_path / "ann/Se1/12") == tmp_path / "ann"


def test_a_second_run_skips_what_is_done_and_keeps_corrections(studies, results):
    assert em.segment_cohort(studies, results).skipped == 6
    path = results / "p1/work.edgemrf"
    editor = em.Editor(em.load(path, studies / "p1.nii"), path=path)
    editor.include(range(6), 3, counted=False)
    editor.save()
    assert em.segment_cohort(studies, results).skipped == 5
    row = summary(results)["p1"]
    assert (row["edited"], float(row["edv_ml"])) == (
        "True",
        pytest.approx(editor.result.indices().edv_ml, abs=1e-3),
    )
    both = [studies / "p0.nii", studies / "p1.nii"]
    assert em.segment_cohort(both, results, theta={"spatial": 9}, workers=1).skipped == 0
    assert em.load(results / "p0/work.edgemrf").theta["spatial"] == 9
    assert em.load(path).edits == editor.edits
    assert len(summary(results)) == 6


def test_a_killed_run_goes_on_where_it_stopped(studies, local_run, tmp_path):
    command = [
        sys.executable,
        "-m",
        "napari_edgemrf",
        "segment",
        studies,
        "-o",
        tmp_path,
        "--workers",
        "1",
    ]
    with subprocess.Popen(command) as process:
        while len(list(tmp_path.glob("*/report.html"))) < 3 and process.poll() is None:
            time.sleep(0.01)
        for each in [*psutil.Process(process.pid).children(), process]:
            each.kill()
    assert 2 <= em.segment_cohort(studies, tmp_path).skipped < 6
    assert summary(tmp_path) == summary(local_run)


def test_a_cluster_that_loses_a_worker_gives_the_same_table(studies, local_run, tmp_path):
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, silence_logs=50, **options) as cluster:
        victim = psutil.Process(cluster.workers[0].pid)

        def kill_mid_run():
            deadline = time.monotonic() + 120
            while not list(tmp_path.glob("*/report.html")) and time.monotonic() < deadline:
                time.sleep(0.01)
            victim.kill()

        killer = threading.Thread(target=kill_mid_run)
        killer.start()
        assert segment(studies, "-o", tmp_path, "--scheduler", cluster.scheduler_address) == 0
        killer.join()
    assert (tmp_path / "summary.csv").read_text() == (local_run / "summary.csv").read_text()


def test_review_and_comparison(studies, local_run, results, tmp_path, capsys):
    folder = ResultsFolder.existing(results)
    records = {record.study: record for record in folder.records()}
    plain = em.load(results / "p0/work.edgemrf")
    with pytest.raises(em.EdgeMRFError, match="reason"):
        folder.review(records["p0"], "excluded", "", plain)
    folder.review(records["p0"], "excluded", "breathing", plain)
    corrected = em.segment(em.open_study(studies / "p1.nii"), edits=em.Edits(dropped=[(2, 3)]))
    folder.review(records["p1"], "accepted", "", corrected)
    em.segment_cohort(studies, results)
    rows, before = summary(results), summary(local_run)
    assert (rows["p0"]["review"], rows["p0"]["ef_percent"]) == ("excluded", "")
    assert (rows["p1"]["review"], rows["p1"]["edited"]) == ("accepted", "True")

    change = float(rows["p1"]["ef_percent"]) - float(before["p1"]["ef_percent"])
    found = em.compare(local_run, results)["ef_percent"]
    expected = (5, change / 5, change / 5 + 1.96 * abs(change) / 5**0.5)
    assert (found.count, found.bias, found.upper) == pytest.approx(expected, abs=0.01)
    assert main(["compare", str(local_run), str(results), "-o", str(tmp_path / "plot.png")]) == 0
    assert "limits of agreement" in capsys.readouterr().out
    assert (tmp_path / "plot.png").stat().st_size > 5000
    (link, *_) = re.findall(r'href="([^"]*)"', (tmp_path / "plot.html").read_text("utf-8"))
    assert (tmp_path / link).resolve() == (local_run / "p1/report.html").resolve()


def test_a_results_folder_is_compared_with_a_labelled_one(small, tmp_path):
    (labelled := tmp_path / "york").mkdir()
    em.segment_cohort(write_york(labelled, small) / "sol_yxzt_pat3.mat", tmp_path / "out")
    found = em.compare(labelled, tmp_path / "out", tmp_path / "a.svg")
    assert abs(found["ef_percent"].bias) < 4
    rows = {
        row["measure"]: row for row in csv.DictReader((tmp_path / "a.csv").read_text().splitlines())
    }
    assert float(rows["endo_dice"]["mean"]) > 0.93
    assert float(rows["epi_distance_mm"]["mean"]) < 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--center", 4, 999, 5], "outside the image"),
        (["--theta", "temporal=-1"], "negative"),
        (["--model", "paper"], "needs a click"),
        (["--spacing", 0, 1, 1], "spacing"),
    ],
)
def test_bad_input_gets_one_line_and_a_failing_status(studies, tmp_path, capsys, options, cause):
    assert segment(studies / "p0.nii", "-o", tmp_path, *options) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_the_paper_model_from_the_command_line(tmp_path):
    assert segment("--sample", "-o", tmp_path, "--model", "paper", "--center", 5, 97, 104) == 0
    assert summary(tmp_path)["phantom"]["status"] == "check"
    assert em.load(tmp_path / "phantom/work.edgemrf").provenance.model == "paper"
