"""`em.segment` on a whole study in memory, beside a standard U-Net's forward pass alone.

The U-Net has the architecture of MONAI's ventricular short-axis bundle, with random weights. It
runs in onnxruntime on the same 256 × 256 frames and the same cores, in whichever way is fastest.
The last line is JSON.
"""

import io
import json
import os
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import torch
from studies import data
from torch import nn

import napari_edgemrf as em
from napari_edgemrf.features import learned
from napari_edgemrf.mrf import solve
from napari_edgemrf.segmentation import Pipeline
from napari_edgemrf.training.architecture import WallNetwork
from napari_edgemrf.training.distilling import NARROW_WIDTHS

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def activated(layer, width):
    return nn.Sequential(layer, nn.InstanceNorm2d(width), nn.PReLU())


class Residual(nn.Module):
    def __init__(self, inputs, outputs, stride=1, units=2, bare=False):
        super().__init__()
        layers = [nn.Conv2d(inputs, outputs, 3, stride, 1)]
        layers += [nn.Conv2d(outputs, outputs, 3, 1, 1) for _ in range(units - 1)]
        self.main = nn.Sequential(
            *(layer if bare else activated(layer, outputs) for layer in layers)
        )
        size = 3 if stride > 1 else 1
        changes = stride > 1 or inputs != outputs
        self.skip = (
            nn.Conv2d(inputs, outputs, size, stride, size // 2) if changes else nn.Identity()
        )

    def forward(self, x):
        return self.main(x) + self.skip(x)


class UNet(nn.Module):
    def __init__(self, inputs=1, outputs=4, widths=(16, 32, 64, 128, 256), top=True):
        super().__init__()
        width, *deeper = widths
        last = len(deeper) == 1
        self.down = Residual(inputs, width, stride=2)
        self.inner = Residual(width, deeper[0]) if last else UNet(width, width, deeper, top=False)
        joined = width + (deeper[0] if last else width)
        grow = activated(nn.ConvTranspose2d(joined, outputs, 3, 2, 1, 1), outputs)
        self.up = nn.Sequential(grow, Residual(outputs, outputs, units=1, bare=top))

    def forward(self, x):
        x = self.down(x)
        return self.up(torch.cat([x, self.inner(x)], dim=1))


def session_of(network, shape, threads):
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(), (torch.zeros(shape),), file, input_names=["x"], dynamo=False
        )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(file.getvalue(), options)


def seconds(job, repeats=3):
    job()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def unet_seconds(frames):
    """The faster of all cores on each frame, and a frame on each core."""
    inputs = [{"x": frame[None, None]} for frame in frames.astype(np.float32)]
    times = []
    for threads, workers in [(CORES, 1), (1, CORES)]:
        session = session_of(UNet(), (1, 1, 256, 256), threads)
        with ThreadPoolExecutor(workers) as pool:
            times.append(
                seconds(
                    lambda s=session: [0 for _ in pool.map(lambda x: s.run(None, x), inputs)], 1
                )
            )
    return min(times)


def arithmetic(study):
    """Each kernel's operations a second on one core, beside a large matrix product's."""
    from torch.utils.flop_counter import FlopCounterMode

    product = session_of(nn.Linear(1024, 1024), (1024, 1024), 1)
    matrix = {"x": np.ones((1024, 1024), np.float32)}
    peak = 2 * 1024**3 / seconds(lambda: product.run(None, matrix), 15)
    with FlopCounterMode(display=False) as counter:
        WallNetwork(2, 1, NARROW_WIDTHS).eval()(torch.zeros(1, 3, 64, 128))
    model, views = em.load_model(), np.zeros((20, 3, 64, 128), np.float32)
    network = 20 * counter.get_total_flops() / seconds(lambda: learned.predict(model, views), 9)
    energy = Pipeline(study, model).costs(study.shape[1] // 2, em.Edits()).energy(model.theta)
    # An add and a minimum for each pair of labels within a beam, forward and back.
    operations = 20 * 2 * 2 * 128 * (1 - 2 * energy.graph.lowest).sum()
    solver = operations / seconds(lambda: solve(energy, max_sweeps=20, tolerance=-1), 9)
    return {
        "matrix_product_gflops": peak / 1e9,
        "network_gflops": network / 1e9,
        "solver_gops": solver / 1e9,
    }


if __name__ == "__main__":
    rows = []
    for name in ("SC-HF-I-05", "SC-HYP-07", "SC-N-07"):
        opened = em.open_study(data() / "sunnybrook/test" / name)
        study = em.Study(pixels := np.asarray(opened.images), opened.spacing)
        rows.append(
            (seconds(lambda s=study: em.segment(s), 5), unet_seconds(pixels.reshape(-1, 256, 256)))
        )
        print(
            f"{name} {study.shape}: ours {rows[-1][0]:.3f} s, U-Net {rows[-1][1]:.3f} s", flush=True
        )
    ours, unet = np.mean(rows, axis=0)
    figures = {
        "cores": CORES,
        "ours_s": ours,
        "unet_s": unet,
        "speedup": unet / ours,
        **arithmetic(study),
    }
    print(json.dumps({name: round(float(value), 3) for name, value in figures.items()}))
