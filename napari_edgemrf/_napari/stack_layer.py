"""The `contours` Shapes layer: every frame and slice, for napari's 3D view and for scripts."""

from typing import Any

import numpy as np
from qtpy.QtCore import QTimer

from .. import contours
from ..plots.pictures import COLORS
from ..result import Result
from .files import KEY

NAME = "contours"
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
    """Refilled once corrections pause. It is hidden in 2D, as it would slow each step."""

    def __init__(self, viewer: Any, image: Any) -> None:
        self._viewer, self._image = viewer, image
        self._layer: Any = None
        self._waiting: Result | None = None
        self._timer = QTimer()
        self._timer.setSingleShot(True)
        self._timer.setInterval(PAUSE_MS)
        self._timer.timeout.connect(self.fill)

    def follow(self, result: Result | None) -> None:
        """Show a result soon; with None, wait for one that is settled."""
        self._waiting = result
        if result and self._layer is None:
            self.fill()
        self._timer.start() if self._waiting else self._timer.stop()

    def reveal(self, shown: bool) -> None:
        """Show or hide the layer."""
        self.fill()
        if self._layer is not None:
            self._layer.scale, self._layer.visible = self._image.scale, shown

    def fill(self) -> None:
        """Bring the layer up to date now."""
        (result, self._waiting), image = (self._waiting, None), self._image
        if result is None or image not in self._viewer.layers:
            return
        paths, features = [], []
        for name, found in result.contours.items():
            for frame, z in np.argwhere(contours.exists(found.points)).tolist():
                ring = found.points[frame, z]
                path = np.insert(np.vstack([ring, ring[:1]]), [0, 0], (frame, z), axis=1)
                paths.append((path[:, -image.ndim :], "path"))
                features.append((name, frame, z, found.confidence[frame, z], found.share[frame, z]))
        if self._layer is None or self._layer not in self._viewer.layers:
            self._add()
        columns = ("structure", "frame", "slice", "confidence", "share")
        with self._layer.block_thumbnail_update():
            self._layer.data = paths
            if paths:
                self._layer.features = dict(
                    zip(columns, map(list, zip(*features, strict=True)), strict=True)
                )
                self._layer.edge_color = [COLORS[name] for name, *_ in features]
        self._layer.editable = False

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
