"""Start napari with the workbench, from the command line or from Python."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..arrays import PathLike
from ..data.study import Study
from ..editor.controller import Editor
from ..errors import EdgeMRFError, MovedImagesError, SeveralStacksError
from ..io.model_file import load_model
from ..io.results_folder import RECORDS
from ..result import Result
from ..samples import studies
from .files import Opened, open_path


def _start() -> Any:
    """A new viewer's workbench."""
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & {
        k for k, v in os.environ.items() if v
    }:
        raise EdgeMRFError(
            "There is no display for napari. Use edgemrf segment, or em.view in a notebook."
        )
    try:
        import qtpy  # noqa: F401
    except ImportError:
        raise EdgeMRFError("napari needs Qt: install napari-edgemrf's qt extra.") from None
    import napari

    viewer = napari.Viewer(title="napari-edgemrf")
    return viewer.window.add_plugin_dock_widget("napari-edgemrf", "Workbench")[1]


def open_in_napari(source: Study | Result | Editor) -> Any:
    """Open a study or a result in the workbench, and give the napari viewer.

    In a script, follow it with `napari.run()`. Given an editor, both views share its work.

    Examples
    --------
    >>> em.open_in_napari(result)  # doctest: +SKIP
    """
    editor = source if isinstance(source, Editor) else Editor(source)
    session = _start().session
    session.show(Opened(editor.study, editor.path, editor).layer_data())
    return session.viewer


def run(
    path: str | None, sample: bool, model: PathLike, images: str | None, **options: Any
) -> None:
    """`edgemrf view`. Bad input is refused before a window opens."""
    loaded, layer = load_model(model), None
    target = Path(path) if path else None
    reviewing = bool(target and (target / RECORDS).is_dir())
    options["images"] = Path(images) if images else None
    if sample:
        layer = Opened(studies.sample()).layer_data()
    elif target and not reviewing:
        with suppress(SeveralStacksError, MovedImagesError):  # the workbench asks
            layer = open_path(target, **options).layer_data()
    workbench = _start()
    workbench.session.model = loaded
    if layer:
        workbench.session.show(layer)
        workbench.show_tab(workbench.correct)
    elif target and reviewing:
        workbench.review.open_folder(target)
        workbench.show_tab(workbench.review)
    elif target:
        workbench.session.open(target, **options)
    import napari

    napari.run()
