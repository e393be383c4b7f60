"""The two networks. Both are small U-Nets; `features.learned` describes their outputs."""

import itertools
import warnings
from io import BytesIO

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..geometry.polar import LABELS, RAYS

WIDTHS = (32, 48, 96, 128)


class _Block(nn.Module):
    """Convolutions with batch norm. With `ring`, the first image axis wraps around."""

    def __init__(self, inputs: int, outputs: int, stride: int, depth: int, ring: bool) -> None:
        super().__init__()
        # One wrap serves the whole block: each costs onnxruntime a change of memory layout.
        self.wrap = (1 + stride * (depth - 1)) * ring
        layers: list[nn.Module] = []
        for index in range(depth):
            width, step = (inputs, stride) if index == 0 else (outputs, 1)
            convolution = nn.Conv2d(width, outputs, 3, step, (0 if ring else 1, 1), bias=False)
            layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
        self.layers = nn.Sequential(*layers)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.layers(_wrapped(x, self.wrap) if self.wrap else x)
        return y


def _wrapped(x: Tensor, rays: int) -> Tensor:
    # Unlike slices, a split keeps the gradients channels-last, which halves the time of a step.
    first, middle, last = x.split([rays, int(x.shape[2]) - 2 * rays, rays], dim=2)
    return torch.cat([last, first, middle, last, first], dim=2)


class _UNet(nn.Module):
    def __init__(self, widths: tuple[int, ...], ring: bool) -> None:
        super().__init__()
        pairs = list(itertools.pairwise(widths))
        self.first = _Block(widths[0], widths[0], 1, 1, ring)
        self.down = nn.ModuleList(_Block(a, b, 2, 2, ring) for a, b in pairs)
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in reversed(pairs))
        self.up = nn.ModuleList(_Block(a, a, 1, 1, ring) for a, _ in reversed(pairs))

    def encode(self, x: Tensor) -> list[Tensor]:
        levels = [self.first(x)]
        for block in self.down:
            levels.append(block(levels[-1]))
        return levels

    def decode(self, levels: list[Tensor]) -> Tensor:
        x = levels[-1]
        for narrow, up, skip in zip(self.narrow, self.up, levels[-2::-1], strict=True):
            x = up(functional.interpolate(narrow(x), scale_factor=2.0) + skip)
        return x


class WallNetwork(nn.Module):
    """(image, 3, ray, sample) log-polar views of a slice and its neighbours in; costs out.

    Parameters
    ----------
    rings : how many structures get a cost for each radius
    crescents : how many get a cost for each sample that they hold
    """

    def __init__(self, rings: int, crescents: int, widths: tuple[int, ...] = WIDTHS) -> None:
        super().__init__()
        first, last = widths[0], widths[-1]
        self.stem = nn.Conv2d(3, first, (4, 6), 2, (0, 2))
        self.unet = _UNet(widths, ring=True)
        self.summary = nn.Sequential(nn.Linear(last * LABELS // 16, last), nn.ReLU())
        self.context = nn.Linear(last, last)
        self.rings = rings
        self.walls = nn.Conv2d(first, (rings + crescents) * 4, 1)
        self.insertions = nn.Conv2d(first, 2 * 2, 1)
        self.extent = nn.Linear(last, rings + crescents + 2)
        # What ends a crescent shows on a few rays only, and the summary is a mean over all.
        self.peaks = nn.Linear(last, rings + crescents + 2) if crescents else None

    def forward(self, polar: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        levels = self.unet.encode(torch.relu(self.stem(_wrapped(polar, 1) - 0.4)))
        summary = self.summary(levels[-1].mean(dim=2).flatten(1))
        extent = self.extent(summary)
        if self.peaks:
            extent = extent + self.peaks(levels[-1].amax(dim=(2, 3)))
        levels[-1] = levels[-1] + self.context(summary)[:, :, None, None]
        features = self.unet.decode(levels)
        logits = functional.pixel_shuffle(self.walls(features), 2).contiguous().float()
        costs = -torch.cat([logits[:, : self.rings].log_softmax(-1), logits[:, self.rings :]], 1)
        bearings = self.insertions(features).amax(dim=3).reshape(-1, 2, 2, RAYS // 2)
        bearings = bearings.transpose(2, 3).reshape(-1, 2, RAYS).float()
        return costs, extent.float(), bearings.log_softmax(-1)


class Locator(nn.Module):
    """(image, 1, row, col) in, at any size that 16 divides; the centre's logit at half size out."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(1, 16, 4, 2, 1)
        self.unet = _UNet((16, 24, 40, 64), ring=False)
        self.head = nn.Conv2d(16, 1, 1)
        nn.init.constant_(self.head.get_parameter("bias"), -5.0)

    def forward(self, image: Tensor) -> Tensor:
        levels = self.unet.encode(torch.relu(self.stem(image - 0.3)))
        logits: Tensor = self.head(self.unet.decode(levels))
        return logits


def to_onnx(network: nn.Module) -> bytes:
    """The network for onnxruntime, with its weights under their own names for `from_onnx`."""
    walls = isinstance(network, WallNetwork)
    example = torch.zeros((2, 3, RAYS, LABELS) if walls else (2, 1, 96, 96))
    outputs = ["cost", "extent", "insertions"] if walls else ["center"]
    free = {0: "image"} if walls else {0: "image", 2: "rows", 3: "columns"}
    file = BytesIO()
    with warnings.catch_warnings():
        # The newer exporter renames weights, and writes this machine's paths into the file.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network,
            (example,),
            file,  # type: ignore[arg-type]
            input_names=["input"],
            output_names=outputs,
            dynamic_axes={"input": free},
            do_constant_folding=False,
            opset_version=17,
            dynamo=False,
        )
    return file.getvalue()


def from_onnx(exported: bytes, rings: int, crescents: int) -> WallNetwork:
    """The wall network in a file from `to_onnx`, whatever its widths."""
    import onnx

    stored = onnx.load_from_string(exported).graph.initializer
    weights = {tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor)) for tensor in stored}
    layers = ["stem", *(f"unet.down.{level}.layers.0" for level in range(len(WIDTHS) - 1))]
    network = WallNetwork(rings, crescents, tuple(len(weights[f"{n}.weight"]) for n in layers))
    counters = {k: v for k, v in network.state_dict().items() if k.endswith("batches_tracked")}
    network.load_state_dict(counters | weights)
    return network
