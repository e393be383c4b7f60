import shutil
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pytest
from browser import jupyterlab
from playwright.sync_api import expect
from results import summary, write_studies

import napari_edgemrf as em
from napari_edgemrf import contours

NOTEBOOKS = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))
CELLS = [
    "import napari_edgemrf as em\nfirst = em.view(em.sample())\nfirst",
    "second = em.view(em.segment(em.make_phantom(8, 6, 128).study))\nsecond",
]
COUNT_COLOURS = """canvas => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const counts = { grey: 0, red: 0, green: 0 };
    for (let i = 0; i < data.length; i += 4) {
        const [r, g] = [data[i], data[i + 1]];
        counts.grey += r === g && r > 100;
        counts.red += r > g + 100;
        counts.green += g > r + 100;
    }
    return counts;
}"""


def drawn(canvas):
    return np.array(canvas.evaluate("c => c.picture.walls(c.frame).endo.map((p) => [p[0], p[1]])"))


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium; use scripts/test")
def test_the_widget_in_a_real_jupyterlab(tmp_path):
    with jupyterlab(tmp_path, CELLS, height=1700) as lab:
        (root, canvas), (_, other), mouse = lab.viewer(0), lab.viewer(1), lab.page.mouse
        requests = []
        lab.page.on("request", lambda request: requests.append(request.url))
        counts = canvas.evaluate(COUNT_COLOURS)
        assert min(counts["grey"] / 20, counts["red"], counts["green"]) > 500
        before, untouched = drawn(canvas), drawn(other)
        assert before == pytest.approx(
            np.array(lab.python("first.result.endo[0, 5].tolist()")), abs=1e-3
        )

        def drag(start, end):
            mouse.move(*start)
            mouse.down()
            mouse.move(*end, steps=5)
            mouse.up()
            lab.python("first.result.theta")
            lab.page.wait_for_timeout(300)

        spatial = root.get_by_label("spatial (eq. 12)").last
        spatial.scroll_into_view_if_needed()
        box = spatial.bounding_box()
        drag(
            *(
                (box["x"] + share * box["width"], box["y"] + box["height"] / 2)
                for share in (0.5, 1.1)
            )
        )
        assert lab.python("first.result.theta['spatial']") == 100
        assert np.abs(drawn(canvas) - before).max() > 0.2
        root.get_by_text("Undo", exact=True).click()
        expect(spatial).not_to_have_value("200")

        target = before[8] - 3
        drag(lab.on_page(canvas, before[8]), lab.on_page(canvas, target))
        outline = np.array(lab.python("first.result.endo[0, 5].tolist()"))
        assert contours.distances(target[None], outline) < 0.5
        assert drawn(canvas) == pytest.approx(outline, abs=1e-3)
        np.testing.assert_array_equal(drawn(other), untouched)
        expect(root.locator(".indices b").first).to_have_text(
            lab.python("first.result.indices().rows()[0][1]")
        )

        for key in ("ArrowRight", "ArrowUp", "k"):
            canvas.press(key)
            lab.page.wait_for_timeout(300)
        assert lab.python("[first.frame, first.slice, first.result.edits.dropped]") == [
            1,
            6,
            [[1, 6]],
        ]
        root.get_by_label("Count papillary muscles as mass").check()
        root.get_by_label("What to count or leave out").select_option("Right ventricle")
        root.get_by_text("Leave out", exact=True).click()
        expect(root.locator(".caption")).to_contain_text("RV left out (your choice)")
        assert lab.python("first.result.papillary") == "mass"
        middle = canvas.evaluate("c => c.picture.middle")
        drag(
            lab.on_page(canvas, before.mean(axis=0) + 30),
            lab.on_page(canvas, before.mean(axis=0) + 20),
        )
        assert canvas.evaluate("c => c.picture.middle") == pytest.approx(
            np.add(middle, 10), abs=0.5
        )
        lab.python("[setattr(first, 'frame', 9), setattr(first, 'theta', {'spatial': 100})]")
        expect(root.get_by_label("Frame", exact=True).last).to_have_value("9")
        expect(spatial).to_have_value("200")

        root.get_by_text("Play", exact=True).click()
        lab.page.wait_for_function("canvas => canvas.frame < 9", arg=canvas.element_handle())
        assert lab.python("first.frame") == 9  # playing stays in the browser
        expect(root.get_by_text("Count slice")).to_be_disabled()
        root.get_by_text("Pause", exact=True).click()
        root.get_by_label("Tool").select_option("Draw endo")
        drag(lab.on_page(canvas, before[8] + 4), lab.on_page(canvas, before[8] + 6))
        expect(root.locator(".status")).to_contain_text("drawn contour")
        assert all(url.startswith(("http://127.0.0.1", "blob:", "data:")) for url in requests)


REVIEW = """
import threading, napari_edgemrf as em
def send_like_colab(self, *args, send=em.Viewer._send, **kwargs):
    if threading.current_thread().name != "edgemrf-worker":
        send(self, *args, **kwargs)
em.Viewer._send = send_like_colab
viewer = em.view("out")
viewer
"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium; use scripts/test")
def test_a_review_in_a_host_that_drops_the_solvers_updates(tmp_path):
    em.segment_cohort(write_studies(tmp_path / "scans", 2), tmp_path / "out", workers=1)
    before = summary(tmp_path / "out")
    with jupyterlab(tmp_path, [REVIEW], height=1400) as lab:
        (root, canvas), page = lab.viewer(), lab.page
        name = lab.python("viewer.editor.study.name")
        headline = root.locator(".headline").text_content()
        badge = root.locator('[data-place="ED 1"] [data-structure=endo]')
        badge.click()
        expect(badge).to_contain_text("✓")
        expect(root.locator(".headline")).not_to_have_text(headline)
        root.get_by_label("Slice 3 at ES").click()
        page.wait_for_function("c => c.picture.scene.slice === 3", arg=canvas.element_handle())
        start = drawn(canvas)[8]
        page.mouse.move(*lab.on_page(canvas, start))
        page.mouse.down()
        page.mouse.move(*lab.on_page(canvas, start - 2), steps=4)
        page.mouse.up()
        root.get_by_text("ES is here").click()
        canvas.press("Control+k")
        canvas.press("Control+s")
        page.wait_for_function("!jupyterapp.shell.currentWidget.context.model.dirty")
        edv_ml = lab.python("viewer.result.indices().edv_ml")
        root.get_by_text("Accept", exact=True).click()
        expect(root).to_contain_text("1 of 2 reviewed", timeout=30_000)
        root.get_by_placeholder("Reason for excluding").fill("motion")
        root.get_by_text("Exclude", exact=True).click()
        expect(root).to_contain_text("2 of 2 reviewed", timeout=30_000)

        page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        page.mouse.move(1, 1)
        root.hover()
        expect(root.get_by_text("The kernel does not answer")).to_be_visible(timeout=20_000)
    rows, edits = summary(tmp_path / "out"), em.load(tmp_path / "out" / name / "work.edgemrf").edits
    assert (len(edits.pins), len(edits.added + edits.dropped)) == (1, 1)
    assert edits.es_frame == edits.pins[0].frame
    assert (
        float(rows[name]["edv_ml"])
        == pytest.approx(edv_ml, abs=1e-3)
        != float(before[name]["edv_ml"])
    )
    assert {(row["review"], row["review_reason"]) for row in rows.values()} == {
        ("accepted", ""),
        ("excluded", "motion"),
    }


def test_a_result_takes_the_model_that_is_asked_for_and_waits_for_a_click(dicom_result):
    assert em.view(dicom_result, model="sunnybrook").result.provenance.model == "sunnybrook"
    viewer = em.view(dicom_result, model="paper")
    assert (viewer._controls["hint"], viewer._tiles.get("rows")) == (
        "Click once inside the left ventricle.",
        None,
    )
    for z in (3, 5):
        viewer._pointer.press(em.Point(0, z, 64, 68), zoom=4)
        viewer._pointer.release(travel=0)
    assert [click.slice for click in viewer.result.edits.clicks] == [3, 5]


def test_old_viewers_let_go_of_their_costs_and_still_work(dicom_result):
    viewers = [em.view(dicom_result) for _ in range(4)]
    for viewer in viewers:
        viewer.editor.edit(es_frame=5)
        _ = viewer.result
    assert [viewer.editor.worker._pipeline is None for viewer in viewers] == [
        True,
        True,
        False,
        False,
    ]
    viewers[0].editor.edit(es_frame=6)
    assert viewers[0].result.indices().es_frame == 6


def test_only_the_visible_slice_travels_and_as_bytes(result):
    viewer = em.view(result)
    viewer.slice = 2
    assert len(viewer._image["pixels"]) == 2 * 20 * 192 * 192
    walls = np.frombuffer(viewer._scene["walls"]["rv"], "<f4").reshape(20, -1, 2)
    assert walls == pytest.approx(result.rv[:, 2], abs=1e-4)
    viewer.theta["temporal"] = 7
    assert viewer.result.theta["temporal"] == 7
    with pytest.raises(em.EdgeMRFError, match="from 0 to 19"):
        viewer.frame = 20


def test_a_study_and_a_result_show_a_picture_and_a_table(result):
    for page in (result._repr_html_(), result.study._repr_html_()):
        assert '<img alt="short-axis images"' in page
        assert "<table>" in page


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_each_notebook_runs_from_top_to_bottom(path, tmp_path):
    notebook = nbformat.read(path, 4)
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=600)
    assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium; use scripts/test")
def test_dragging_a_hinge_and_confirming_it_in_a_browser(tmp_path):
    with jupyterlab(tmp_path, CELLS[:1], height=1900) as lab:
        (root, _), mouse = lab.viewer(), lab.page.mouse
        view = root.locator(".views > div").filter(has_text="4ch")
        canvas = view.locator("canvas")
        canvas.scroll_into_view_if_needed()
        assert canvas.evaluate(COUNT_COLOURS)["red"] > 200
        before, box = lab.python("first.result.indices().edv_ml"), canvas.bounding_box()
        x, y = np.add(
            (box["x"], box["y"]), box["width"] * np.array(canvas.evaluate("c => c.marks[0]"))
        )
        mouse.move(x, y)
        mouse.down()
        mouse.move(x, y - 12, steps=3)
        mouse.up()
        view.get_by_label("These hinges decide the base").click()
        expect(root.locator(".indices")).to_contain_text("Mitral annular excursion")
        assert lab.python("first.result.edits.landmarks[0].placed") == [[0, "first hinge"]]
        assert lab.python("first.result.indices().edv_ml") > before + 2
        at_ed = canvas.evaluate("c => c.marks[0]")
        assert box["y"] + at_ed[1] * box["width"] == pytest.approx(y - 12, abs=1)
        root.get_by_label("Frame of the views").last.fill("7")
        assert canvas.evaluate("c => c.marks[1][1]") > at_ed[1] + 0.03
        view.get_by_text("Reset points").click()
        expect(root.locator(".indices")).not_to_contain_text("Mitral annular excursion")
