"""Seconds for every feature in Python and on the command line, on three sizes of study.

The studies are phantoms written as DICOM. `interaction.py` times napari and the notebook.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import napari_edgemrf as em
from napari_edgemrf.io.exports import FILES

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from dicom_files import phantom_images, write_images

SIZES = {"small": (10, 6, 128), "usual": (25, 12, 256), "large": (50, 20, 512)}


def timed(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    return timed(
        lambda: subprocess.run(
            command, check=True, capture_output=True, env=os.environ | environment
        )
    )


def features(source, folder):
    times = {"open": timed(lambda: em.open_study(source))}
    study = em.open_study(source)
    times["decode all pixels"] = timed(lambda: [study.read_slice(z) for z in range(study.shape[1])])
    times["segment"] = timed(lambda: em.segment(study))
    editor, z = em.Editor(study), study.shape[1] // 2
    result = editor.result
    point = result.endo[0, z, 0] - 2
    times["segment, paper model"] = timed(
        lambda: em.segment(study, model="paper", center=(z, *result.centers[0, z]))
    )
    times["a weight, all slices"] = timed(lambda: (editor.set_theta({"spatial": 2}), editor.result))
    times["a pin, with autosave"] = timed(lambda: (editor.pin("endo", 0, z, *point), editor.result))
    times["fit θ to one correction"] = timed(editor.fit_theta)
    for name in FILES:
        times[f"export {name}"] = timed(lambda name=name: em.export(result, folder, [name]))
    times["load saved work"] = timed(lambda: em.load(folder / "work.edgemrf"))
    times["notebook: open the widget"] = timed(lambda: em.view(result).result)
    times["command line, DICOM to results"] = python(
        "-m", "napari_edgemrf", "segment", source, "-o", folder / "cli"
    )
    return times


def training_step():
    from napari_edgemrf.training.architecture import WallNetwork
    from napari_edgemrf.training.descent import Batches, Schedule, descend
    from napari_edgemrf.training.examples import wall_example
    from napari_edgemrf.training.losses import wall_loss
    from napari_edgemrf.training.volumes import phantom_volumes

    model = em.load_model()
    batches = Batches(
        [(phantom_volumes(2, 0, model.heart_mm), 1.0)], partial(wall_example, model), 0
    )

    def train(steps):
        descend(WallNetwork(2, 1), batches, partial(wall_loss, model), Schedule(steps, 1e-3, 1))

    train(3)
    return timed(lambda: train(20)) / 20


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["XDG_STATE_HOME"] = name
        sources = {
            size: write_images(phantom_images(em.make_phantom(*shape).study), folder / size)
            for size, shape in SIZES.items()
        }
        features(sources["small"], folder / "warm")
        columns = [features(source, folder / f"{size}-out") for size, source in sources.items()]
        print(f"| Seconds | {' | '.join(SIZES)} |\n| --- | --- | --- | --- |")
        for feature in columns[0]:
            print(f"| {feature} | {' | '.join(f'{column[feature]:.2f}' for column in columns)} |")
        first = ("-m", "napari_edgemrf", "segment", sources["usual"], "-o", folder / "first")
        print(f"import: {python('-c', 'import napari_edgemrf'):.2f}")
        print(f"--help: {python('-m', 'napari_edgemrf', '--help'):.2f}")
        print(f"first run, compiling: {python(*first, NUMBA_CACHE_DIR=str(folder / 'numba')):.1f}")
        print(f"one training step: {training_step():.2f}")
