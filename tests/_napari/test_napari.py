import csv
import gc
import os
import sys

import numpy as np
import pytest
from desktop import Desktop, pause, wait_until
from dicom_files import as_series, phantom_images, write_images
from napari.utils.notifications import notification_manager
from qtpy.QtCore import QEvent, QPoint, Qt, QThreadPool, QTimer
from qtpy.QtGui import QCloseEvent
from qtpy.QtWidgets import QApplication, QComboBox, QMessageBox, QSlider
from shapes import circle

import napari_edgemrf as em
from napari_edgemrf import contours
from napari_edgemrf._napari.files import Opened

pytestmark = pytest.mark.skipif(
    sys.platform == "linux" and not os.environ.get("DISPLAY"),
    reason="needs a display; use scripts/test",
)
LEFT, CONTROL = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.ControlModifier


@pytest.fixture
def desktop(qapp, caplog):
    import napari

    viewer = napari.Viewer()
    notification_manager.records.clear()
    yield Desktop(viewer)
    viewer.close()
    pause(0.05)
    # Left to chance, this window's GL context could be freed while the next one is painting.
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.collect()
    assert "A view failed" not in caplog.text


@pytest.fixture
def opened(desktop, dicom_folder):
    desktop.viewer.open(dicom_folder, plugin="napari-edgemrf")
    desktop.settle()
    return desktop


def notifications():
    return " ".join(record.message for record in notification_manager.records)


def answer(desktop, text):
    """Press a button of the question about unsaved work."""

    def boxes():
        return [box for box in desktop.window.findChildren(QMessageBox) if box.isVisible()]

    wait_until(boxes, 20)
    next(button for button in boxes()[0].buttons() if text in button.text()).click()
    pause(0.1)


def test_a_real_study_a_click_and_a_slider(desktop, data, qtbot):
    desktop.bench.theta.model.value = "paper"
    desktop.viewer.open(data / "siemens", plugin="napari-edgemrf")
    wait_until(lambda: desktop.session.editor)
    click = em.segment(desktop.session.editor.study).centers[0, 3]
    desktop.stroke([click])
    result, before = desktop.settle(), desktop.drawn()
    assert result.provenance.model == "paper"
    assert before == pytest.approx(result.endo[0, 3], abs=1e-3)
    assert np.linalg.norm(contours.centroid(before) - click) < 5

    desktop.bench.show_tab(desktop.bench.theta)
    slider = desktop.bench.theta.sliders["spatial"].native.findChild(QSlider)
    for _ in range(8):
        qtbot.keyClick(slider, Qt.Key.Key_PageUp)
    after = desktop.settle()
    assert after.theta["spatial"] > result.theta["spatial"]
    assert np.abs(desktop.drawn() - before).max() > 0.3
    expected = em.segment(after.study, model="paper", theta=after.theta, edits=after.edits)
    desktop.viewer.dims.set_current_step((0, 1), (9, 2))
    assert desktop.drawn() == pytest.approx(expected.endo[9, 2], abs=1e-3)


def test_drag_undo_redo_save_close_and_reopen(opened, qtbot, tmp_path):
    before, view = opened.drawn(), opened.viewer.scene.camera.center
    target = before[10] - 3
    opened.stroke(np.linspace(before[10], target, 4))
    result, dragged = opened.settle(), opened.drawn()
    assert contours.distances(target[None], dragged) < 0.5
    assert opened.viewer.scene.camera.center == view
    assert np.abs(opened.viewer.layers["centre and pins"].data[-1] - target).max() < 0.5

    for modifiers, expected in [
        (CONTROL, before),
        (CONTROL | Qt.KeyboardModifier.ShiftModifier, dragged),
    ]:
        qtbot.keyClick(opened.canvas.native, Qt.Key.Key_Z, modifiers)
        opened.settle()
        np.testing.assert_array_equal(opened.drawn(), expected)

    path = tmp_path / "work.edgemrf"
    opened.viewer.layers["contours"].save(str(path), plugin="napari-edgemrf")
    opened.viewer.layers.clear()
    wait_until(lambda: opened.session.editor is None)
    opened.viewer.open(path, plugin="napari-edgemrf")
    np.testing.assert_array_equal(opened.settle().endo, result.endo)
    np.testing.assert_array_equal(opened.drawn(), dragged)
    opened.stroke([target], Qt.MouseButton.RightButton)
    assert not opened.settle().edits.pins


def test_drawing_dropping_and_setting_es(opened, qtbot):
    correct = opened.bench.correct
    correct.tool.value = "Draw endo"
    ring = circle(7, opened.drawn().mean(axis=0), points=24)
    opened.stroke(ring)
    opened.settle()
    assert contours.distances(ring, opened.drawn()).max() < 0.5
    opened.stroke(ring + 10)
    opened.settle()
    assert "around the centre" in notifications()

    opened.session.canvas.go_to(3, 2)
    correct.buttons["ES is here"].native.click()
    correct.first.value, correct.last.value = 8, 1
    correct.buttons["Leave out"].native.click()
    qtbot.keyClick(opened.canvas.native, Qt.Key.Key_K)
    result = opened.settle()
    assert np.flatnonzero(~contours.exists(result.endo[:, 2])).tolist() == [0, 1, 3, 8, 9]
    assert result.indices().es_frame == 3
    assert opened.bench.headline.value == f"{result.status}: {result.indices().headline()}"
    assert len(opened.viewer.layers["contours in view"].data) == 1  # the right ventricle


def test_the_plots_the_explanation_and_the_labels(opened, qtbot):
    bench = opened.bench
    bench.show_tab(bench.results)
    figure = bench.results.figure
    pause(0.3)
    wait_until(
        lambda: figure.picture is not None and abs(figure.picture.width() - figure.width()) < 2
    )
    pause(0.5)
    qtbot.mouseClick(figure, LEFT, pos=QPoint(round(figure.transform.transform((6, 0))[0]), 50))
    assert opened.session.canvas.place == (6, 4)
    for view in ("Strain", "Wall by segment", "Strain by segment"):
        shown, bench.results.view.value = figure.picture, view
        wait_until(lambda shown=shown: figure.picture != shown)
    bench.results.buttons["Add tissue points"].native.click()
    wait_until(lambda: "tissue" in opened.viewer.layers)
    assert opened.viewer.layers["tissue"].data[0, 2:] in opened.settle().tracks()[0, :, 1, 0]
    bench.show_tab(bench.why)
    wait_until(lambda: bench.why.figure.picture is not None)
    assert "temporal (eq. 15)" in bench.why.shares.value
    bench.study.buttons["Add Labels layer"].native.click()
    wait_until(lambda: "labels" in opened.viewer.layers)
    np.testing.assert_array_equal(opened.viewer.layers["labels"].data, opened.settle().labels())


def test_the_contours_layer_holds_the_whole_study_for_scripts_and_for_3d(opened):
    viewer, layer = opened.viewer, opened.viewer.layers["contours"]
    opened.session.editor.include([0], 4, False)
    result = opened.settle()
    count = sum(contours.exists(each).sum() for each in (result.endo, result.epi, result.rv))
    wait_until(lambda: len(layer.data) == count, 20)
    features = layer.features
    (at,) = np.flatnonzero(
        (features["structure"] == "rv") & (features["frame"] == 2) & (features["slice"] == 3)
    )
    assert layer.data[at][:-1] == pytest.approx(
        np.insert(result.rv[2, 3], [0, 0], (2, 3), axis=1), abs=1e-3
    )
    place, viewer.dims.ndisplay = opened.session.canvas.place, 3
    pause(0.2)
    assert (layer.visible, layer.scale[1]) == (True, pytest.approx(result.acquisition.spacing[0]))
    viewer.dims.ndisplay = 2
    assert (layer.visible, layer.editable, opened.session.canvas.place) == (False, False, place)


def test_the_three_docks_share_the_workbenchs_session(opened):
    add = opened.viewer.window.add_plugin_dock_widget
    docks = [
        add("napari-edgemrf", name) for name in ("Choose the centre", "Tune θ", "Run inference")
    ]
    center, theta, inference = (widget for _, widget in docks)
    center.buttons["Click in the cavity…"].native.click()
    pause(0.2)
    opened.stroke([opened.drawn().mean(axis=0)])
    theta.theta.sliders["temporal"].value = 150
    result = opened.settle()
    assert (len(result.edits.clicks), opened.bench.theta.sliders["temporal"].value) == (1, 150)
    assert inference.headline.value == opened.bench.headline.value
    opened.viewer.window.remove_dock_widget(opened.dock)
    inference.buttons["Segment"].native.click()
    assert inference.editor.result.edits == result.edits


def test_the_overview_of_fourteen_slices_fits_a_small_screen_and_plays(desktop):
    desktop.session.show(Opened(em.make_phantom(6, 14, 96).study).layer_data())
    desktop.settle()
    overview = desktop.session.overview
    places = [box for _, _, box in overview.places()]
    assert len(places) == 28
    assert all(overview.rect().contains(box.toRect()) and box.height() > 75 for box in places)
    still = overview.grab().toImage()
    overview.toggle_play()
    wait_until(lambda: overview._playing == 2)
    assert overview.grab().toImage() != still


def test_every_tab_fits_a_small_screen(opened):
    for index in range(opened.bench.tabs.count()):
        opened.bench.tabs.setCurrentIndex(index)
        pause(0.05)
        scroller = opened.bench.tabs.currentWidget()
        assert (
            scroller.verticalScrollBar().maximum() == scroller.horizontalScrollBar().maximum() == 0
        )
    assert (opened.window.width(), opened.window.height()) == (1366, 740)


def test_any_image_layer_and_a_spacing_given_later(desktop, small):
    desktop.viewer.add_image(np.asarray(small.study.images))
    desktop.bench.study.buttons["Segment"].native.click()
    assert desktop.settle().indices().edv_ml is None
    desktop.session.editor.edit(es_frame=5)
    for box, value in zip(desktop.bench.study.spacing, small.study.spacing, strict=True):
        box.value = value
    desktop.bench.study.buttons["Apply these values"].native.click()
    found = desktop.settle().indices()
    assert (found.edv_ml, found.es_frame) == (
        pytest.approx(em.segment(small.study).indices().edv_ml, rel=0.01),
        5,
    )


def test_deleting_closing_and_opening_during_a_solve_break_nothing(opened):
    viewer, editor = opened.viewer, opened.session.editor
    editor.pin("endo", 0, 4, 60, 62)
    viewer.layers.remove("contours in view")
    pinned = opened.settle()
    assert opened.drawn() == pytest.approx(pinned.endo[0, 4], abs=1e-3)

    editor.set_theta({"spatial": 4})
    viewer.open_sample("napari-edgemrf", "phantom")
    answer(opened, "Leave unsaved")
    wait_until(lambda: opened.session.editor is not editor)
    assert opened.settle().study.name == "phantom"
    opened.session.editor.click(5, 97, 104)
    opened.settle()
    viewer.dims.set_current_step(0, 3)  # leaves drawing to be done as the layers go
    opened.session.editor.set_theta({"spatial": 4})
    viewer.window.remove_dock_widget(opened.dock)
    pause(0.2)
    assert not viewer.mouse_drag_callbacks or all(
        "Canvas" not in repr(c) for c in viewer.mouse_drag_callbacks
    )
    again = Desktop(viewer)
    assert again.settle().edits.clicks

    viewer.layers.clear()
    viewer.open(editor.study.path, plugin="napari-edgemrf")
    wait_until(lambda: again.bench.recovery.visible)
    assert "2 unsaved corrections from" in again.bench.offer.value
    again.bench.buttons["Restore"].native.click()
    assert (again.settle().edits, again.settle().theta["spatial"]) == (pinned.edits, 4)
    assert notifications() == ""


def test_the_right_ventricle_and_the_papillary_switch(opened):
    before = opened.settle()
    target = before.rv[0, 4, 20] + 0.15 * (before.rv[0, 4, 20] - before.centers[0, 4])
    opened.stroke(np.linspace(before.rv[0, 4, 20], target, 4))
    opened.bench.study.papillary.native.click()
    after = opened.settle()
    assert [pin.wall for pin in after.edits.pins] == ["rv"]
    assert (
        contours.distances(target[None], opened.viewer.layers["contours in view"].data[2][:-1])
        < 0.5
    )
    gained = after.indices().mass_g - before.indices().mass_g
    assert gained == pytest.approx(before.indices().papillary_mass_g)


def test_closing_or_moving_on_with_unsaved_work_asks_first(
    desktop, dicom_result, dicom_folder, tmp_path
):
    desktop.session.open(path := dicom_result.save(tmp_path / "w.edgemrf"))
    desktop.settle()
    (editor := desktop.session.editor).edit(es_frame=5)
    for leave in (desktop.window.close, lambda: desktop.session.open(dicom_folder)):
        leave()
        answer(desktop, "Cancel")
        assert desktop.window.isVisible()
        assert desktop.session.editor is editor
    desktop.session.open(dicom_folder)
    answer(desktop, "Save")
    wait_until(lambda: desktop.session.editor is not editor)
    assert em.load(path).edits.es_frame == 5


def test_a_refused_save_is_shown_even_after_another_study_was_opened(
    desktop, dicom_result, tmp_path
):
    desktop.session.open(path := dicom_result.save(tmp_path / "w.edgemrf"))
    desktop.settle()
    other = em.Editor(em.load(path), path=path)
    other.edit(es_frame=5)
    other.save()
    desktop.bench.study.save()
    desktop.session.open(dicom_result.study.path)
    wait_until(lambda: "corrections that would be lost" in notifications(), 20)
    assert em.load(path).edits == other.edits


def test_a_run_can_be_cancelled_and_run_again(desktop):
    desktop.viewer.open_sample("napari-edgemrf", "phantom")
    wait_until(lambda: desktop.bench.running.visible)
    desktop.bench.buttons["Cancel"].native.click()
    desktop.session.editor.worker.wait()
    pause(0.1)
    assert desktop.session.editor.latest is None
    assert not desktop.bench.running.visible
    desktop.bench.study.buttons["Segment"].native.click()
    assert desktop.settle().indices().ef_percent


def test_bad_input_is_a_notification(desktop, tmp_path):
    desktop.session.open(tmp_path)
    wait_until(lambda: "holds no images" in notifications())
    desktop.viewer.add_image(np.random.default_rng(0).random((6, 5, 99, 99)))
    desktop.bench.study.buttons["Segment"].native.click()
    wait_until(lambda: "no ventricle found" in notifications())


def test_several_stacks_get_a_chooser(desktop, small, tmp_path):
    images = phantom_images(small.study)
    write_images(images + as_series(images[:60], 14, AcquisitionTime="110000"), tmp_path)

    def choose():
        if dialog := QApplication.activeModalWidget():
            dialog.findChild(QComboBox).setCurrentIndex(1)
            dialog.accept()

    timer = QTimer(interval=50, timeout=choose)
    timer.start()
    desktop.session.open(tmp_path)
    assert desktop.settle().study.shape[1] == 6
    timer.stop()


def test_reviewing_a_results_folder(desktop, dicom_folder, tmp_path):
    (tmp_path / "list.csv").write_text(f"path,pseudonym\n{dicom_folder},A\n{dicom_folder},B\n")
    em.segment_cohort(tmp_path / "list.csv", tmp_path / "out", workers=1)
    review = desktop.bench.review
    review.open_folder(tmp_path / "out")
    desktop.settle()
    assert desktop.session.overview.isVisible()
    desktop.click_overview("ED", 1, "endo")
    desktop.click_overview("ES", 4)
    assert not desktop.session.overview.isVisible()
    desktop.stroke(np.linspace(start := desktop.drawn()[8].copy(), start - 2, 3))
    corrected = desktop.settle()
    assert corrected.edits.dropped == ((0, 1),)
    assert (corrected.edits.pins[0].frame, corrected.edits.pins[0].slice) == (
        corrected.key_frames[1],
        4,
    )
    desktop.session.canvas.add_labels(corrected.labels())
    review.buttons["Accept"].native.click()
    wait_until(lambda: desktop.session.editor and desktop.session.editor.study.name == "B")
    desktop.settle()
    assert "labels" not in desktop.viewer.layers
    assert review.study.native.currentText().startswith("B")
    review.reason.value = "motion"
    review.buttons["Exclude"].native.click()
    wait_until(lambda: review.progress.value.startswith("2 of 2"))
    first, second = csv.DictReader((tmp_path / "out/summary.csv").read_text().splitlines())
    assert (first["review"], first["edited"], second["review_reason"]) == (
        "accepted",
        "True",
        "motion",
    )
    assert float(first["ef_percent"]) == pytest.approx(corrected.indices().ef_percent, abs=1e-3)
    assert "scan" not in (tmp_path / "out/A/report.html").read_text().split("<svg")[0]


def test_a_notebook_viewer_opens_its_work_in_napari(qapp, result):
    widget = em.view(result)
    viewer = widget.open_in_napari()
    widget.editor.pin("endo", 0, 5, 85, 103)
    pin = np.array([[85, 103]])
    wait_until(
        lambda: contours.distances(pin, viewer.layers["contours in view"].data[0][:-1]) < 0.5
    )
    bench = next(dock for name, dock in viewer.window.dock_widgets.items() if "Workbench" in name)
    bench.theta.sliders["spatial"].value = 150
    assert widget.result.theta["spatial"] == widget._scene["theta"]["spatial"] > 1
    viewer.close()
    assert widget.result.edits.pins


def test_dragging_a_hinge_and_confirming_it_moves_the_base(desktop, qtbot):
    desktop.viewer.open_sample("napari-edgemrf", "phantom")
    before, panel = desktop.settle(), desktop.bench.long_axis
    desktop.bench.show_tab(panel)
    wait_until(lambda: panel.picture.scene)
    panel.view.value = panel.view.choices[1]
    picture, name = panel.picture, panel.view.value
    start = QPoint(*np.rint(picture.scene.landmarks[0, 0] * picture.side).astype(int).tolist())
    end = start - QPoint(0, 12)
    qtbot.mousePress(picture, LEFT, pos=start)
    qtbot.mouseMove(picture, end)
    qtbot.mouseRelease(picture, LEFT, pos=end)
    wait_until(lambda: picture.scene.placed)
    assert picture.scene.landmarks[0, 0] * picture.side == pytest.approx(end.toTuple(), abs=0.1)
    assert desktop.settle().indices() == before.indices()

    panel.confirmed.native.click()
    after = desktop.settle()
    assert [(each.view, each.confirmed) for each in after.edits.landmarks] == [(name, True)]
    assert after.indices().edv_ml > before.indices().edv_ml + 2
    wait_until(lambda: picture.scene.confirmed)
    at_ed = picture.grab().toImage()
    desktop.viewer.dims.set_current_step(0, 7)
    assert picture.grab().toImage() != at_ed
    desktop.session.editor.undo()
    wait_until(lambda: not panel.confirmed.value)


def test_closing_the_window_while_a_study_opens_drops_it(desktop, dicom_folder):
    desktop.session.open(dicom_folder)
    QApplication.sendEvent(desktop.window, QCloseEvent())
    QThreadPool.globalInstance().waitForDone()
    pause(0.2)
    assert not desktop.viewer.layers
