"""The two networks. Both are small U-Nets; `features.learned` describes their outputs."""

import itertools
import warnings
from io import BytesIO

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..geometry.polar import LABELS, RAYS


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
    return torch.cat([x[:, :, -rays:], x, x[:, :, :rays]], dim=2)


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
    """(image, 3, ray, sample) log-polar views of a slice and its neighbours in; costs out."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(3, 24, (4, 6), 2, (0, 2))
        self.unet = _UNet((24, 48, 64, 96), ring=True)
        self.summary = nn.Sequential(nn.Linear(96 * LABELS // 16, 96), nn.ReLU())
        self.context = nn.Linear(96, 96)
        self.walls = nn.Conv2d(24, 2 * 4, 1)
        self.insertions = nn.Conv2d(24, 2 * 2, 1)
        self.extent = nn.Linear(96, 4)

    def forward(self, polar: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        levels = self.unet.encode(torch.relu(self.stem(_wrapped(polar, 1) - 0.4)))
        summary = self.summary(levels[-1].mean(dim=2).flatten(1))
        levels[-1] = levels[-1] + self.context(summary)[:, :, None, None]
        features = self.unet.decode(levels)
        walls = functional.pixel_shuffle(self.walls(features), 2).contiguous()
        bearings = self.insertions(features).amax(dim=3).reshape(-1, 2, 2, RAYS // 2)
        bearings = bearings.transpose(2, 3).reshape(-1, 2, RAYS)
        return -walls.log_softmax(-1), self.extent(summary), bearings.log_softmax(-1)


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
    """The network for onnxruntime, with its weights under their own names for `load_weights`."""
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


def load_weights(network: nn.Module, exported: bytes) -> None:
    """Give `network` the weights of a file from `to_onnx`."""
    import onnx

    stored = onnx.load_from_string(exported).graph.initializer
    weights = {tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor)) for tensor in stored}
    counters = {k: v for k, v in network.state_dict().items() if k.endswith("batches_tracked")}
    network.load_state_dict(counters | weights)
