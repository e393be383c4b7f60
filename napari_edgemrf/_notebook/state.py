"""What the browser is sent, as plain values."""

from typing import Any

import numpy as np

from ..arrays import Array
from ..data.edits import LANDMARKS
from ..data.model import Weight
from ..editor.controller import Editor
from ..editor.long_axis import ViewScene
from ..editor.scene import KEY, scene
from ..editor.tools import COUNTABLE, REACH_SCREEN_PIXELS, TOOLS
from ..io.model_file import SHIPPED
from ..plots import pictures
from ..result import Result


def image(editor: Editor, index: int) -> dict[str, Any]:
    """One slice's pixels in 12 bits, of which the window on the heart takes the lower half."""
    study, result = editor.study, editor.latest
    pixels = study.read_slice(index)
    black, white = pictures.heart_window(result, index) if result else pictures.window(pixels[0])
    levels = np.clip((pixels - black) * (2048 / (white - black)), 0, 4095).astype("<u2")
    return {
        "slice": index,
        "shape": study.shape,
        "pixel": (study.spacing or (1, 1, 1))[1:],
        "colors": pictures.COLORS,
        "key": [[pictures.COLORS[name], title] for name, title in KEY.items()],
        "pixels": levels.tobytes(),
    }


def contours(editor: Editor, index: int) -> dict[str, Any]:
    """One slice's scene on every frame."""
    if not (result := editor.latest):
        return {}
    shown = scene(result, editor.edits, index, range(len(result.endo)))
    walls = {name: points.astype("<f4").tobytes() for name, points in shown.walls.items()}
    return vars(shown) | {"slice": index, "walls": walls, "theta": result.theta}


def long_axis(scenes: list[ViewScene]) -> dict[str, Any]:
    """The long-axis views but for their pictures."""

    def listed(points: Array) -> list[Any]:
        """By the first axis, the points that there are."""
        rows = points.round(4).reshape(len(points), np.prod(points.shape[1:-1]), 2)
        return [row[np.isfinite(row[:, 0])].tolist() for row in rows]

    plain = [
        {name: getattr(scene, name) for name in ("name", "title", "hint", "placed", "confirmed")}
        | {
            "cuts": listed(scene.cuts),
            "crossings": {name: listed(points) for name, points in scene.crossings.items()},
            "landmarks": listed(scene.landmarks),
        }
        for scene in scenes
    ]
    shared = {"colors": pictures.COLORS, "names": LANDMARKS, "reach": REACH_SCREEN_PIXELS}
    return {"scenes": plain, **shared}


def long_axis_pictures(scenes: list[ViewScene]) -> dict[str, Any]:
    """Each view's frames, one below the other."""
    return {"strips": {s.name: pictures.data_uri(np.vstack([*s.pictures])) for s in scenes}}


def controls(editor: Editor) -> dict[str, Any]:
    """What the buttons, lists and sliders show."""
    model, theta = editor.state.model, editor.state.theta
    return {
        "model": model.name,
        "models": [*dict.fromkeys([*SHIPPED, model.name])],
        "recoverable": str(editor.recoverable or ""),
        "hint": editor.hint,
        "unsaved": editor.unsaved,
        "file": editor.path.name if editor.path else "",
        "papillary": editor.papillary,
        "tools": TOOLS,
        "countables": list(COUNTABLE),
        "weights": [
            {
                "name": weight.name,
                "label": weight.label,
                "effect": weight.effect,
                "value": theta[weight.name],
                "position": weight.position(theta[weight.name]),
                "scale": np.array([weight.at(p) for p in range(Weight.STEPS + 1)], "<f8").tobytes(),
            }
            for weight in model.weights
        ],
    }


def numbers(result: Result | None) -> dict[str, Any]:
    """The indices, the notes and the volume curves."""
    if result is None:
        return {}
    indices = result.indices()
    curve, label = indices.curve()
    return {
        "headline": f"{result.status}: {indices.headline()}",
        "rows": indices.rows(),
        "notes": result.notes,
        "curve": [] if curve is None else curve.tolist(),
        "right": [] if indices.rv_volume_ml is None else indices.rv_volume_ml.tolist(),
        "label": label,
        "phases": {"ED": indices.ed_frame, "ES": indices.es_frame},
        "box": [part.tolist() for part in result.view_box()],
    }
