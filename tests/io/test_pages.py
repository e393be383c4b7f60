"""The report and the index, in a real browser."""

import csv
import json
import shutil
import time

import numpy as np
import pypdf
import pytest
from browser import QUIET
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from results import all_text, summary, write_studies

import napari_edgemrf as em
from napari_edgemrf.editor.review import ReviewQueue
from napari_edgemrf.io.records import Record
from napari_edgemrf.io.summary import write_summary

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
PICTURE = "canvas => canvas.toDataURL()"


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    home = tmp_path_factory.mktemp("paper")
    write_studies(home / "scans", 3)
    lines = ["path,pseudonym,group,age,Patient Name,status,key"]
    lines += [
        f"scans/p{i}.nii,S{i},{group},{50 + i},Jane Doe,alive,p{i}"
        for i, group in enumerate(["=1+1", "<i>b</i>", "c"])
    ]
    (home / "list.csv").write_text("\n".join(lines))
    em.segment_cohort(home / "list.csv", home / "out", workers=1, formats=["figure", "movie"])
    queue = ReviewQueue(home / "out")
    for name, decision in [("S0", "accepted"), ("S1", "excluded")]:
        editor = em.Editor(em.load(path := home / "out" / name / "work.edgemrf"), path=path)
        editor.include([0], 3, False)
        queue.decide(editor, decision, "motion")
    return home / "out"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def page(browser):
    page, trouble = browser.new_page(viewport={"width": 1366, "height": 768}), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on(
        "request",
        lambda request: request.url.startswith(("file:", "data:")) or trouble.append(request.url),
    )
    yield page
    page.close()
    assert trouble == []


def test_the_report_plays_steps_hides_contours_enlarges_and_follows_a_reason(page, out):
    page.goto((out / "S0/report.html").as_uri())
    expect(page.locator("body")).to_contain_text("Accepted by")
    tile, seen = page.locator('[data-place="ED 4"] canvas'), set()
    for control in ("Back to ED", "Step on", "Contours", "Strain"):
        page.get_by_text(control, exact=True).first.click()
        seen.add(tile.evaluate(PICTURE))
    assert len(seen) == 4
    page.get_by_text("Play all").click()
    expect(page.locator('[data-place="ED 4"] .label')).to_have_text("4 · frame 4")
    page.get_by_label("Slice 2 at ES").click()
    expect(page.locator("dialog b")).to_contain_text("Slice 2")
    page.get_by_text("Close").click()
    page.locator(".note", has_text="lacks slice 3").get_by_text("See slice 3").click()
    expect(page.locator("dialog b")).to_contain_text("Slice 3")


def test_an_excluded_studys_report_says_so_and_has_no_numbers(page, out):
    page.goto((out / "S1/report.html").as_uri())
    expect(page.locator(".note").first).to_contain_text("motion")
    assert "End-diastolic volume" not in page.inner_text("body")


@pytest.mark.parametrize("name", ["index.html", "S0/report.html"])
def test_the_pages_fit_a_phone_and_follow_the_dark(page, out, name):
    page.set_viewport_size({"width": 390, "height": 800})
    page.emulate_media(color_scheme="dark")
    page.goto((out / name).as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.evaluate("getComputedStyle(document.body).color") == "rgb(255, 255, 255)"


def test_in_print_each_heading_is_on_the_page_of_what_it_heads(page, out, tmp_path):
    page.goto((out / "S0/report.html").as_uri())
    page.pdf(path=tmp_path / "a.pdf", format="A4")
    texts = [
        " ".join(each.extract_text().split()) for each in pypdf.PdfReader(tmp_path / "a.pdf").pages
    ]
    for heading, below in [
        ("Every slice", "7 · ES"),
        ("Numbers", "Stroke volume"),
        ("Through the beat", "bullseye"),
    ]:
        assert [below in text for text in texts if heading in text] == [True]


def test_the_index_puts_unreviewed_first_sorts_filters_and_links_onward(page, out):
    page.goto((out / "index.html").as_uri())
    names = page.locator("tbody td:first-child")
    expect(names).to_have_text(["S2", "S0", "S1"])
    assert "<i>b</i>" in page.inner_text("tbody")
    page.get_by_role("button", name="age", exact=True).click()
    expect(names).to_have_text(["S0", "S1", "S2"])
    page.get_by_label("State").select_option("accepted")
    expect(names).to_have_text(["S0"])
    names.get_by_text("S0").click()
    page.get_by_text("Next study").click()
    expect(page.locator("h1")).to_have_text("S1")


def test_an_index_of_ten_thousand_lays_out_one_page_and_sorts_all(page, out, tmp_path):
    values = ReviewQueue(out).records[0].values
    records = [
        Record(str(n), f"s{n}", f"s{n}", values=values | {"edv_ml": 10.0 + n})
        for n in range(10_000)
    ]
    write_summary(tmp_path, records)
    page.goto((tmp_path / "index.html").as_uri())
    for _ in range(2):
        page.get_by_role("button", name="EDV").click()
    expect(page.locator("tbody tr")).to_have_count(200)
    expect(page.locator("tbody td").first).to_have_text("s9999")
    page.get_by_label("Filter").fill("s1234")
    expect(page.get_by_role("status")).to_have_text("Showing 1 of 1")


def test_the_lists_own_columns_reach_the_table_as_text_but_identifiers_do_not(out):
    row, frame = summary(out)["S0"], em.table(out)
    assert (row["group"], row["age"], row["list_status"], row["key"]) == (
        "'=1+1",
        "50",
        "alive",
        "",
    )
    assert row["reviewer"]
    assert row["reviewed_at"].startswith(time.strftime("%Y"))
    assert "Jane" not in all_text(out)
    assert (frame["age"].tolist(), frame["group"][0]) == ([50, 51, 52], "=1+1")
    assert frame["edv_ml"].isna().tolist() == [False, True, False]


def test_the_slices_and_the_segments_give_back_the_numbers(out):
    with (out / "S2/slices.csv").open() as file:
        rows = list(csv.DictReader(file))
    facts = json.loads((out / "S2/indices.json").read_text())
    for name, index in [("endo", "edv_ml"), ("rv", "rv_edv_ml")]:
        own = (
            row
            for row in rows
            if (row["structure"], int(row["frame"])) == (name, facts["ed_frame"])
        )
        volume = sum(
            np.prod([float(row[k]) for k in ("area_mm2", "thickness_mm", "share")]) for row in own
        )
        assert volume / 1000 == pytest.approx(facts[index], rel=1e-5)
    with (out / "segments.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [row["study"] for row in rows] == ["S0"] * 16 + ["S2"] * 16
    assert float(rows[23]["peak_radial_percent"]) == pytest.approx(
        np.array(facts["strain"]["radial"])[:, 7].max(), abs=1e-3
    )


def test_the_methods_the_figure_and_the_movie_are_of_this_run(out):
    text = (out / "methods.md").read_text("utf-8")
    for part in (
        "Of 3 studies, 0 could not",
        "1 were excluded",
        "corrected 1 and accepted 1",
        em.__version__,
        "Bernard",
    ):
        assert part in text
    assert Image.open(out / "S0/overview.gif").n_frames == 6
    assert (np.asarray(Image.open(out / "S0/overview.png")) == (0x4F, 0xD8, 0xFF)).all(
        axis=-1
    ).sum() > 1000
