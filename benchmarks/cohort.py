"""Studies a minute and peak memory of `edgemrf segment`, as the cohort and the study grow.

The cohorts repeat Sunnybrook's test cines under pseudonyms. The last line is JSON.
"""

import compileall
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import nibabel
import numpy as np
import psutil
from studies import data

import napari_edgemrf as em


def run(source, output):
    """Seconds, and the peak memory in MB of the largest process and of all together."""
    start, largest, total = time.perf_counter(), 0, 0
    command = [sys.executable, "-m", "napari_edgemrf", "segment", source, "-o", output]
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                sizes = [p.memory_info().rss for p in (process, *process.children(recursive=True))]
                largest, total = max(largest, *sizes), max(total, sum(sizes))
            time.sleep(0.05)
    assert process.returncode == 0
    return {
        "seconds": round(time.perf_counter() - start, 1),
        "largest_mb": largest >> 20,
        "total_mb": total >> 20,
    }


if __name__ == "__main__":
    compileall.compile_dir(Path(em.__file__).parent, quiet=1)  # as installing the package does
    studies, figures = sorted((data() / "sunnybrook/test").iterdir()), {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for count in (1, 10, 100):
            lines = [f"{studies[i % len(studies)]},s{i}" for i in range(count)]
            (folder / "list.csv").write_text("\n".join(["path,pseudonym", *lines]))
            found = run(folder / "list.csv", folder / f"out{count}")
            figures[f"{count} studies"] = found | {
                "a_minute": round(60 * count / found["seconds"], 1)
            }
        figures["100 again"] = run(folder / "list.csv", folder / "out100")
        study = em.open_study(studies[0])
        for beats in (1, 10):
            pixels = np.tile(np.asarray(study.images), (beats, 1, 1, 1))
            nibabel.Nifti1Image(pixels.T, np.diag([*study.spacing[::-1], 1])).to_filename(
                folder / "a.nii"
            )
            figures[f"{len(pixels)} frames"] = run(folder / "a.nii", folder / f"beats{beats}")
        small = em.make_phantom(20, 10, 128).study
        pixels, sizes = np.tile(small.pixels[:, 2:6], (100, 1, 1, 1)), [*small.spacing[::-1], 1]
        nibabel.Nifti1Image(pixels.T, np.diag(sizes)).to_filename(folder / "long.nii")
        found = run(folder / "long.nii", folder / "long")
        figures["2000 frames"] = found | {"pixels_mb": pixels.nbytes >> 20}
    print(json.dumps(figures))
