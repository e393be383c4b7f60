"""Contours, centres and pins as layers over the image, and the mouse on them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .. import contours
from ..arrays import Array
from ..data.edits import Point
from ..data.structures import STRUCTURES
from ..editor.controller import Editor
from ..editor.scene import scene
from ..editor.tools import Pointer
from ..errors import EdgeMRFError
from ..plots.pictures import COLORS, heart_window
from .files import KEY
from .stack_layer import StackLayer, lock, placing_of

CONTOURS, MARKERS, LABELS, TISSUE = "contours in view", "centre and pins", "labels", "tissue"


@contextmanager
def _one_redraw(layer: Any) -> Iterator[None]:
    """New data would otherwise rebuild the visual three times, and slice every layer again."""
    with layer.events.blocker_all():
        yield
        layer.editable = False  # new data makes it editable again
    layer.events.set_data()


class Canvas:
    """Flat layers hold only the visible image's shapes, which keeps a drag and a step quick.

    A layer that the user deletes comes back with the next result.
    """

    def __init__(
        self, viewer: Any, image: Any, editor: Editor, complain: Callable[[Exception], None]
    ) -> None:
        self.viewer, self.image, self.editor, self._complain = viewer, image, editor, complain
        self.pointer = Pointer(editor)
        self._layers: dict[str, Any] = {}
        self._shown: dict[str, object] = {}
        self._flat_slice = 0
        self.stack = StackLayer(viewer, image)
        viewer.mouse_drag_callbacks.append(self._on_mouse)
        viewer.dims.events.ndisplay.connect(self._on_display)
        viewer.canvas.grid.events.enabled.connect(self._keep_together)

    @property
    def place(self) -> tuple[int, int]:
        """The visible (frame, slice)."""
        where = np.rint(self.image.world_to_data(self.viewer.dims.point))[:-2]
        frame, index = np.clip([0, 0, *where][-2:], 0, np.array(self.editor.study.shape[:2]) - 1)
        return int(frame), int(index)

    def go_to(self, frame: int, index: int) -> None:
        """Move the sliders."""
        world = self.image.data_to_world([frame, index, 0, 0][-self.image.ndim :])
        axes = range(self.viewer.dims.ndim - self.image.ndim, self.viewer.dims.ndim - 2)
        self.viewer.dims.set_point(axes, world[:-2])

    def zoom_to_heart(self) -> None:
        """Fill the view with the ventricle, and window on it rather than on the bright fat."""
        if result := self.editor.latest:
            corner, size = result.view_box()
            middle = self.image.data_to_world([0, 0, *(corner + size / 2)][-self.image.ndim :])
            z = self.editor.study.shape[1] // 2
            self.image.contrast_limits = heart_window(result, z)
            self.viewer.reset_view()
            self.viewer.scene.camera.center = tuple(middle[-2:])
            self.viewer.scene.camera.zoom *= (np.array(self.image.data.shape[-2:]) / size).min()

    def draw(self, restore: bool = False, moving: bool = False) -> None:
        """Show the visible image's contours and, unless they are `moving`, its markers."""
        result, (frame, index) = self.editor.latest, self.place
        paths, colors, markers = [], [], []
        if result:
            shown = scene(result, self.editor.edits, index, [frame])
            for name, (outline,) in shown.walls.items():
                if contours.exists(outline):
                    paths.append(np.vstack([outline, outline[:1]]))
                    colors.append(COLORS["doubtful" if shown.doubtful[name][0] else name])
            markers = shown.markers[0]
        if layer := self._layer(CONTOURS, restore and bool(result)):
            self._draw_paths(layer, paths, colors)
        if not moving and (layer := self._layer(MARKERS, restore and bool(result))):
            self._draw_markers(layer, markers)

    def follow(self) -> None:
        """Draw the effect of a drag before the next paint, if it comes soon enough."""
        self.editor.worker.wait_for_focus()
        self.draw(moving=True)

    def add_labels(self, labels: Array) -> None:
        """Add a Labels layer: each structure's label in its colour."""
        colors = {None: "transparent"} | {each.label: each.color for each in STRUCTURES.values()}
        data = labels.reshape(labels.shape[-self.image.ndim :])
        self._add(LABELS, self.viewer.add_labels, data, colormap=colors, opacity=0.35)

    def add_tracks(self, tissue: Array) -> None:
        """Add a Points layer of the mid-wall's tissue, with each point's number as a feature."""
        frame, z, point = np.nonzero(np.isfinite(tissue[:, :, 1, ::2, 0]))
        if not len(point):
            raise EdgeMRFError(
                "There is no tissue to track: that needs linked frames and both walls."
            )
        data = np.c_[frame, z, tissue[frame, z, 1, 2 * point]][:, -self.image.ndim :]
        looks = {"size": 1.2, "border_width": 0, "face_color": "point", "face_colormap": "hsv"}
        self._add(TISSUE, self.viewer.add_points, data, features={"point": 2.0 * point}, **looks)
        lock(self._layers[TISSUE])

    def _add(self, name: str, add: Callable[..., Any], data: Array, **options: Any) -> None:
        if name in self._layers and self._layers[name] in self.viewer.layers:
            self.viewer.layers.remove(self._layers[name])
        self._layers[name] = add(data, name=name, **options, **placing_of(self.image))
        self.viewer.layers.selection.active = self.image

    def close(self) -> None:
        """Take the layers and the mouse handler away."""
        if self._on_mouse in self.viewer.mouse_drag_callbacks:
            self.viewer.mouse_drag_callbacks.remove(self._on_mouse)
        self.viewer.dims.events.ndisplay.disconnect(self._on_display)
        self.viewer.canvas.grid.events.enabled.disconnect(self._keep_together)
        for layer in [*self._layers.values(), self.stack.close()]:
            if layer is not None and layer in self.viewer.layers:
                self.viewer.layers.remove(layer)

    def _on_display(self) -> None:
        """In 3D the whole stack shows, at its true depth, in place of the flat layers."""
        flat, spacing = self.viewer.dims.ndisplay == 2, self.editor.study.spacing
        frame, index = self.place
        for name in {CONTOURS, MARKERS} & self._layers.keys():
            self._layers[name].visible = flat
        if spacing and self.image.ndim > 2 and self.image.metadata[KEY].counts_slices:
            scale = np.array(self.image.scale)
            scale[-3] = 1 if flat else spacing[0]
            self.image.scale = scale
        self.stack.reveal(not flat)
        if flat:
            self.go_to(frame, self._flat_slice)
        else:
            self._flat_slice = index

    def _keep_together(self) -> None:
        if self.viewer.canvas.grid.enabled and abs(self.viewer.canvas.grid.stride) == 1:
            self.viewer.canvas.grid.stride = len(self._layers) + 2

    def _layer(self, name: str, create: bool) -> Any:
        if name in self._layers and self._layers[name] in self.viewer.layers:
            return self._layers[name]
        if not create:
            return None
        origin, down, right = (
            np.array(self.image.data_to_world([0, 0, *pixel][-self.image.ndim :])[-2:])
            for pixel in [(0, 0), (1, 0), (0, 1)]
        )
        affine = np.vstack([np.transpose([down - origin, right - origin, origin]), [0, 0, 1]])
        add = self.viewer.add_shapes if name == CONTOURS else self.viewer.add_points
        options = {"metadata": {KEY: self.image.metadata[KEY]}, "units": self.image.units[-2:]}
        layer = self._layers[name] = add(name=name, ndim=2, affine=affine, opacity=1, **options)
        lock(layer)
        self._shown.clear()
        self.viewer.layers.selection.active = self.image
        return layer

    def _is_new(self, name: str, content: object) -> bool:
        new, self._shown[name] = self._shown.get(name) != content, content
        return new

    def _draw_paths(self, layer: Any, paths: list[Array], colors: list[str]) -> None:
        if self._is_new("paths", [path.tobytes() for path in paths]):
            with layer.block_thumbnail_update(), _one_redraw(layer):
                layer.data = [(path, "path") for path in paths]
        if self._is_new("colors", colors) and colors:
            with layer.block_thumbnail_update():
                layer.edge_color = colors
                layer.edge_width = 0.45 / (self.editor.study.spacing or (1, 1))[1]

    def _draw_markers(self, layer: Any, markers: list[tuple[str, float, float]]) -> None:
        # Centres drift too little from frame to frame to be worth a redraw each time.
        rough = [m if m[0] == "pin" else (m[0], round(2 * m[1]), round(2 * m[2])) for m in markers]
        if self._is_new("markers", rough):
            with _one_redraw(layer):
                layer.data = np.reshape([marker[1:] for marker in markers], (-1, 2))
        if self._is_new("kinds", kinds := [marker[0] for marker in markers]) and kinds:
            symbols = {"center": "cross", "insertion": "diamond", "pin": "disc"}
            layer.symbol, layer.size = [symbols[kind] for kind in kinds], 2.2
            layer.face_color, layer.border_width = [COLORS[kind] for kind in kinds], 0

    def _on_mouse(self, viewer: Any, event: Any) -> Iterator[None]:
        active = viewer.layers.selection.active
        if viewer.dims.ndisplay == 2 and (active is None or active.mode == "pan_zoom"):
            try:
                yield from self._gesture(event)
            except EdgeMRFError as error:
                self._complain(error)
            finally:
                self.editor.release()

    def _gesture(self, event: Any) -> Iterator[None]:
        def position() -> tuple[float, float]:
            row, col = self.image.world_to_data(event.position)[-2:]
            return float(row), float(col)

        start, zoom = np.array(event.pos), self.viewer.scene.camera.zoom * abs(self.image.scale[-1])
        kind = self.pointer.press(Point(*self.place, *position()), zoom, event.button == 2)
        event.handled |= kind != "pan"
        yield
        while event.type == "mouse_move":
            event.handled |= kind != "pan"
            self.pointer.move(*position())
            if kind == "drag":
                self.follow()
            elif len(set(stroke := self.pointer.stroke)) > 2 and (
                layer := self._layer(CONTOURS, True)
            ):
                self._draw_paths(layer, [np.array(stroke)], [COLORS["pin"]])
            yield
        if kind == "draw":
            self.draw()
        self.pointer.release(float(np.abs(np.array(event.pos) - start).max()))
