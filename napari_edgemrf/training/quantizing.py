"""The wall network in 8 bits, which runs almost twice as fast."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
from onnxruntime import quantization

from ..arrays import Array

FIRST, LAST = "/stem/Conv", "/up.2/layers/layers.2/Relu"
IN_8_BITS = ["Conv", "Relu", "Add", "Split", "Concat", "Resize"]


class _Inputs(quantization.CalibrationDataReader):
    def __init__(self, views: Iterable[Array]) -> None:
        self._inputs = ({"input": each[None]} for each in views)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._inputs, None)


def in_8_bits(network: bytes, views: Iterable[Array]) -> bytes:
    """A network from `to_onnx`, with each layer's range taken from (3, ray, sample) views."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "walls.onnx")
        path.write_bytes(network)
        quantization.quant_pre_process(path, path, skip_symbolic_shape=True)
        nodes = onnx.load(path).graph.node
        # The costs and the odds need finer steps than 8 bits give.
        layers = [node.name for node in nodes]
        body = layers[layers.index(FIRST) : layers.index(LAST) + 1]
        quantization.quantize_static(
            path,
            path,
            _Inputs(views),
            op_types_to_quantize=IN_8_BITS,
            nodes_to_quantize=[name for name in body if not name.startswith("/summary")],
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            # With all 8 bits of the weights, sums overflow on processors without VNNI.
            reduce_range=True,
        )
        return path.read_bytes()
