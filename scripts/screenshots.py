"""Regenerate the pictures in docs/images from the phantom.

Usage: xvfb-run -a -s "-screen 0 1600x1000x24" .venv/bin/python scripts/screenshots.py
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

ROOT = Path(__file__).parents[1]
IMAGES = ROOT / "docs/images"
sys.path.append(str(ROOT / "benchmarks"))


def of_napari():
    import napari
    from desktop import Desktop, pause

    desktop = Desktop(napari.Viewer())
    bench, dims = desktop.bench, desktop.viewer.dims

    def shot(wait=0.05):
        pause(wait)
        return Image.fromarray(desktop.viewer.screenshot(canvas_only=False, flash=False)).convert(
            "RGB"
        )

    desktop.viewer.open_sample("napari-edgemrf", "phantom")
    desktop.settle()
    bench.show_tab(bench.results)
    shot(2).save(IMAGES / "workbench.png", optimize=True)
    desktop.click_overview("ED", 4)

    movie = []
    for frame in [*range(20), *range(5)]:
        dims.set_current_step(0, frame)
        movie.append(shot())
    start = desktop.drawn()[12].copy()
    desktop.mouse("press", start)
    for step in np.linspace(0.5, 4.5, 8):
        desktop.mouse("move", start - (step, step / 2))
        desktop.settle()
        movie.append(shot())
    desktop.mouse("release", start)
    movie += [shot(1)] * 4
    for frame in [*range(5, 10), *range(9, -1, -1)]:
        dims.set_current_step(0, frame)
        movie.append(shot())
    movie = [frame.crop((330, 20, 1366, 720)).resize((740, 500), Image.LANCZOS) for frame in movie]
    palette = movie[34].quantize(96, Image.Quantize.FASTOCTREE)
    movie = [frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in movie]
    movie[0].save(
        IMAGES / "correcting.gif", save_all=True, append_images=movie[1:], duration=110, loop=0
    )

    bench.results.view.value = "Wall by segment"
    for name, panels in [
        ("tabs", (bench.study, bench.correct, bench.long_axis, bench.theta)),
        ("why", (bench.results, bench.why)),
    ]:
        docks = []
        for panel in panels:
            bench.show_tab(panel)
            docks.append(np.asarray(shot(2))[50:720, -410:])
        Image.fromarray(np.hstack(docks)).save(IMAGES / f"{name}.png", optimize=True)
    desktop.viewer.close()


def of_notebook(folder):
    from browser import jupyterlab

    with jupyterlab(
        folder, ["import napari_edgemrf as em\nem.view(em.sample())"], height=2000
    ) as lab:
        root, _ = lab.viewer()
        lab.page.add_style_tag(content=".Toastify { display: none }")
        for theme in ("Light", "Dark"):
            lab.command("apputils:change-theme", theme=f"JupyterLab {theme}")
            lab.page.wait_for_timeout(3000)
            root.screenshot(path=IMAGES / f"notebook-{theme.lower()}.png")


if __name__ == "__main__":
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_STATE_HOME"] = scratch
        of_napari()
        os.environ["XDG_STATE_HOME"] = f"{scratch}/notebook"
        of_notebook(Path(scratch))
