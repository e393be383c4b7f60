"""From a slider, a drag or a tile to the screen, in napari and in the notebook. Last line: JSON.

Usage: [xvfb-run -a] interaction.py [napari] [notebook] [FRAMES SLICES SIZE]
The study is a phantom of 25 frames × 12 slices × 256 × 256 unless another size is given.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import napari_edgemrf as em

SIZE = tuple(int(word) for word in sys.argv[1:] if word.isdecimal()) or (25, 12, 256)
MOVES = 40


def of_overview(desktop):
    from desktop import pause, wait_until

    overview, paints = desktop.session.overview, []
    paint = overview.paintEvent

    def timed_paint(event):
        paint(event)
        badges = [badge for tiles in overview.rows.values() for t in tiles for badge in t.badges]
        paints.append((time.perf_counter(), [badge.text for badge in badges]))

    overview.paintEvent = timed_paint
    overview.update()
    pause(1)
    clicks = []
    for _ in range(MOVES // 2):
        before, start = paints[-1][1], time.perf_counter()
        desktop.click_overview("ED", 3, "endo")
        wait_until(lambda before=before: paints[-1][1] != before)
        clicks.append(1000 * (paints[-1][0] - start))
        desktop.session.editor.undo()
        desktop.settle()
        pause(1)
    paints.clear()
    overview.toggle_play()
    pause(3)
    overview.toggle_play()
    rate = (len(paints) - 1) / (paints[-1][0] - paints[0][0])
    return {"napari_tile_ms": np.median(clicks), "napari_overview_frames_per_s": rate}


def in_napari():
    import napari
    from desktop import Desktop, pause, wait_until
    from qtpy.QtCore import QEventLoop, QTimer

    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from dicom_files import phantom_images, write_images

    desktop = Desktop(napari.Viewer())
    bench = desktop.bench
    beats = []
    heart = QTimer(interval=5, timeout=lambda: beats.append(time.perf_counter()))
    with tempfile.TemporaryDirectory() as folder:
        write_images(phantom_images(em.make_phantom(*SIZE).study), Path(folder))
        heart.start()
        pause(0.5)
        desktop.viewer.open(folder, plugin="napari-edgemrf")
        desktop.settle()
    pause(2)
    heart.stop()
    opening_block = 1000 * np.diff(beats).max()
    overview_figures = of_overview(desktop)
    desktop.session.overview.hide()
    beats.clear()
    heart.start()

    def latency(act):
        """Milliseconds from `act` until changed contours have been painted."""
        before, loop, start = desktop.drawn().copy(), QEventLoop(), time.perf_counter()

        def painted():
            if not np.array_equal(desktop.drawn(), before):
                loop.quit()

        desktop.canvas.native.frameSwapped.connect(painted)
        QTimer.singleShot(0, act)
        QTimer.singleShot(3000, loop.quit)  # a move that changes nothing counts as very slow
        loop.exec()
        desktop.canvas.native.frameSwapped.disconnect(painted)
        return 1000 * (time.perf_counter() - start)

    def until_drawn(act):
        """Milliseconds from `act` until the layer holds changed contours, ready to be painted."""
        before, start = desktop.drawn().copy(), time.perf_counter()
        act()
        wait_until(lambda: not np.array_equal(desktop.drawn(), before))
        taken = 1000 * (time.perf_counter() - start)
        pause(0.08)
        return taken

    bench.show_tab(bench.theta)
    slider = bench.theta.sliders["spatial"]
    slides = [latency(lambda i=i: setattr(slider, "value", 60 + 2 * i)) for i in range(MOVES)]
    solves = [until_drawn(lambda i=i: setattr(slider, "value", 60 + 8 * i)) for i in range(10)]
    desktop.session.editor.release()
    desktop.session.editor.reset_theta()
    desktop.settle()

    bench.show_tab(bench.results)
    pause(1)
    start = desktop.drawn()[10].copy()
    desktop.mouse("press", start)
    steps = np.linspace(0.5, 5, MOVES) * SIZE[2] / 256
    drags = [latency(lambda step=step: desktop.mouse("move", start - step)) for step in steps]
    desktop.mouse("release", start - steps[-1])
    desktop.settle()
    pause(1)

    heart.stop()  # steps come back to back, so each is timed as a block of its own
    dims, count = desktop.viewer.dims, SIZE[0]
    frames = [frame % count for frame in range(1, 2 * count + 1)]
    strides = [latency(lambda frame=frame: dims.set_current_step(0, frame)) for frame in frames]
    # What napari itself manages here, with nothing but the image.
    desktop.session.close()
    pause(0.5)
    loop, began = QEventLoop(), time.perf_counter()
    desktop.canvas.native.frameSwapped.connect(loop.quit)
    for frame in frames:
        dims.set_current_step(0, frame)
        loop.exec()
    bare = 2 * count / (time.perf_counter() - began)
    desktop.viewer.close()
    return overview_figures | {
        "napari_slider_ms": np.median(slides),
        "napari_slider_before_painting_ms": np.median(solves),
        "napari_drag_ms": np.median(drags),
        "napari_longest_block_ms": max(1000 * np.diff(beats).max(), *strides),
        "napari_opening_block_ms": opening_block,
        "napari_frames_per_s": 1000 / np.mean(strides),
        "napari_image_alone_frames_per_s": bare,
    }


MEASURE_IN_BROWSER = """async (root, moves) => {
    const canvas = root.querySelector("canvas.picture");
    const shape = () => String(canvas.picture.walls(canvas.frame).endo.map((point) => point[0]));
    const painted = () => new Promise((done) => requestAnimationFrame(done));
    const drawn = () => new Promise((go) => canvas.addEventListener("drawn", go, { once: true }));
    async function latency(act) {
        const [before, start] = [shape(), performance.now()];
        act();
        const patience = new Promise((go) => setTimeout(() => go("gone"), 3000));
        while (shape() === before && (await Promise.race([drawn(), patience])) !== "gone");
        await painted();
        return performance.now() - start;
    }
    const slider = root.querySelector("input[aria-label^=spatial]");
    const slides = [];
    for (let i = 0; i < moves; i++) {
        slider.value = 60 + 2 * i;
        slides.push(await latency(() => slider.dispatchEvent(new Event("input"))));
    }
    slider.dispatchEvent(new Event("change"));
    [...root.querySelectorAll("button")].find((button) => button.textContent === "Reset θ").click();
    await new Promise((done) => setTimeout(done, 2000));
    const [x, y] = canvas.picture.toScreen(canvas.picture.walls(canvas.frame).endo[10]);
    const at = (step) => ({ offsetX: x - step, offsetY: y - step, pointerId: 1, button: 0 });
    canvas.onpointerdown(at(0));
    const drags = [];
    for (let i = 0; i < moves; i++) {
        drags.push(await latency(() => canvas.onpointermove(at(2 + i / 2))));
    }
    canvas.onpointerup(at(0));
    await new Promise((done) => setTimeout(done, 2000));
    const badges = () => [...root.querySelectorAll(".overview .badge")];
    const words = () => badges().map((badge) => badge.textContent).join();
    const tiles = [];
    for (let i = 0; i < moves / 2; i++) {
        const [before, start] = [words(), performance.now()];
        badges()[4].click();
        while (words() === before && performance.now() < start + 3000) await painted();
        tiles.push(performance.now() - start);
        await new Promise((done) => setTimeout(done, 600));
    }
    const buttons = [...root.querySelectorAll("button")];
    const play = buttons.findLast((button) => button.textContent === "Play");
    play.click();
    await drawn();
    const start = performance.now();
    for (let i = 0; i < 75; i++) await drawn();
    play.click();
    return [slides, drags, tiles, 75000 / (performance.now() - start)];
}"""


def in_notebook():
    from browser import jupyterlab

    cell = f"import napari_edgemrf as em\nem.view(em.make_phantom{SIZE}.study)"
    with tempfile.TemporaryDirectory() as folder, jupyterlab(Path(folder), [cell]) as lab:
        slides, drags, tiles, playing = lab.viewer()[0].evaluate(MEASURE_IN_BROWSER, MOVES)
    return {
        "notebook_slider_ms": np.median(slides),
        "notebook_drag_ms": np.median(drags),
        "notebook_tile_ms": np.median(tiles),
        "notebook_frames_per_s": playing,
    }


if __name__ == "__main__":
    parts = {"napari": in_napari, "notebook": in_notebook}
    figures = {}
    for name in [name for name in parts if name in sys.argv] or parts:
        figures |= parts[name]()
    print(json.dumps({name: round(float(value), 1) for name, value in figures.items()}))
