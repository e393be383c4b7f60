"""The `contours` Shapes layer: every frame and slice, for napari's 3D view and for scripts."""

from itertools import product
from typing import Any

import numpy as np
from pandas import DataFrame
from qtpy.QtCore import QTimer

from .. import contours
from ..plots.pictures import COLORS
from ..result import Result
from .files import KEY

NAME = "contours"
COLUMNS = ["structure", "frame", "slice", "confidence", "share"]
PAUSE_MS = 400


def lock(layer: Any) -> None:
    """Keep napari's own tools off a layer: what they drew would be no correction."""
    layer.editable = False
    layer.events.editable.connect(lambda: setattr(layer, "editable", False))


def placing_of(image: Any) -> dict[str, Any]:
    """What puts another layer where an image is."""
    names = ("scale", "translate", "rotate", "shear", "affine", "axis_labels", "units")
    return {name: getattr(image, name) for name in names}


class StackLayer:
    """Renewed once corrections pause, a slice at a time, so that the window never waits for it.

    It is hidden in 2D, as it would slow each step.
    """

    def __init__(self, viewer: Any, image: Any) -> None:
        self._viewer, self._image = viewer, image
        self._layer: Any = None
        self._waiting: Result | None = None
        self._shown: dict[int, bytes] = {}
        self._timer = QTimer()
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._step)

    def follow(self, result: Result | None) -> None:
        """Show a result soon; with None, wait for one that is settled."""
        self._waiting = result
        if result:
            self._timer.start(PAUSE_MS if self._shown else 0)
        else:
            self._timer.stop()

    def reveal(self, shown: bool) -> None:
        """Show or hide the layer."""
        self._renew(None)
        if self._layer is not None:
            self._layer.scale, self._layer.visible = self._image.scale, shown

    def _step(self) -> None:
        if self._renew(1):
            self._timer.start(1)

    def _renew(self, most: int | None) -> bool:
        """Bring so many slices up to date, or all of a new layer. Gives whether any was stale."""
        if (result := self._waiting) is None or self._image not in self._viewer.layers:
            return False
        if self._layer is None or self._layer not in self._viewer.layers:
            self._add()
            self._shown, most = {}, None
        wanted = {z: _state(result, z) for z in range(result.acquisition.shape[1])}
        if not (stale := [z for z in wanted if wanted[z] != self._shown.get(z)][:most]):
            return False
        layer, paths, rows = self._layer, [], []
        for (name, found), z in product(result.contours.items(), stale):
            frames = np.flatnonzero(contours.exists(found.points[:, z]))
            rings = found.points[frames, z]
            closed = np.insert(np.hstack([rings, rings[:, :1]]), [0, 0], z, axis=2)
            closed[..., 0] = frames[:, None]
            paths += [*closed[..., -self._image.ndim :]]
            rows += [
                (name, t, z, found.confidence[t, z], found.share[t, z]) for t in frames.tolist()
            ]
        old = [tuple(row) for row in layer.features.itertuples(index=False)]
        gone = [place for place, row in enumerate(old) if row[COLUMNS.index("slice")] in stale]
        kept = [row for row in old if row[COLUMNS.index("slice")] not in stale]
        with layer.block_thumbnail_update():
            layer.remove(gone)
            if paths:
                colors = [COLORS[name] for name, *_ in rows]
                layer.add([(path, "path") for path in paths], edge_color=colors)
                layer.features = DataFrame([*kept, *rows], columns=COLUMNS)
        layer.editable = False
        self._shown |= {z: wanted[z] for z in stale}
        return True

    def close(self) -> Any:
        """Stop following, and give the layer if there is one."""
        self._timer.stop()
        return self._layer

    def _add(self) -> None:
        self._layer = self._viewer.add_shapes(
            name=NAME,
            ndim=self._image.ndim,
            edge_width=0.4,
            visible=self._viewer.dims.ndisplay == 3,
            metadata={KEY: self._image.metadata[KEY]},
            **placing_of(self._image),
        )
        lock(self._layer)
        self._viewer.layers.selection.active = self._image


def _state(result: Result, z: int) -> bytes:
    arrays = ((each.outlines, each.share, each.confidence) for each in result.contours.values())
    return b"".join(array[:, z].tobytes() for group in arrays for array in group)
