"""The plugin's reader, samples and writer."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ..cohort.listing import enclosing_study
from ..data.study import Study
from ..editor.controller import Editor
from ..errors import EdgeMRFError, MovedImagesError, SeveralStacksError
from ..io import work_file
from ..io.exports import export_as
from ..io.readers import holds_dicom, is_study_file, open_study, study_from_array
from ..io.readers.nifti_folders import nifti_studies
from ..plots import pictures
from ..result import Result, load
from ..samples.studies import real_sample, sample
from .waiting import painting_meanwhile

KEY = "edgemrf"
LayerData = tuple[Any, dict[str, Any], str]
ENDINGS = {
    ".edgemrf": "work",
    ".nii.gz": "labels",
    ".nii": "labels",
    ".json": "indices",
    ".html": "report",
    ".csv": "csv",
    ".contours": "sunnybrook",
    ".dicom-seg": "dicom-seg",
}


@dataclass
class Opened:
    """What a layer shows. It lives in the layer's metadata, so it outlasts the dock."""

    source: Study | Result
    path: Path | None = None
    editor: Editor | None = None
    counts_slices: bool = True

    @property
    def study(self) -> Study:
        study = self.source.study if isinstance(self.source, Result) else self.source
        assert study
        return study

    def __deepcopy__(self, memo: object) -> "Opened":
        return self

    def decoded(self) -> "Opened":
        """This, with all its pixels read, so that the sliders never wait for a file."""
        for index in range(self.study.shape[1]):
            self.study.read_slice(index, slice(1))
        return self

    def layer_data(self) -> LayerData:
        """The image layer. Frames and slices keep a scale of 1, so the sliders count them."""
        study = self.study
        options = {
            "name": study.name,
            "rgb": False,
            "scale": (1, 1, *(study.spacing or (1, 1, 1))[1:]),
            "axis_labels": ("frame", "slice", "row", "col"),
            "contrast_limits": pictures.window(study.read_slice(study.shape[1] // 2, slice(1))),
            "interpolation2d": "linear",
            "metadata": {KEY: self},
        }
        return study.pixels, options, "image"


def open_path(path: Path, images: Path | None = None, name: str = "", **options: Any) -> Opened:
    """A study or saved work. It asks nothing, so any thread may call it."""
    if path.suffix != work_file.SUFFIX:
        return Opened(open_study(path, **options))
    study = open_study(images, series=options.get("series")) if images else None
    opened = Opened(load(path).with_images(study), path.absolute())
    opened.study.name = name or opened.study.name  # a pseudonym outranks the folder's name
    return opened


def answer(error: Exception) -> dict[str, Any] | None:
    """Ask the user for what `open_path` lacked. None if they decline; other errors are raised."""
    from magicgui.widgets import request_values
    from qtpy.QtWidgets import QFileDialog

    if isinstance(error, SeveralStacksError):
        choices = [(text, series) for series, text in error.choices.items()]
        field = {"widget_type": "ComboBox", "options": {"choices": choices}, "label": "Stack"}
        return request_values({"series": field}, title="Which is the short-axis cine?")
    if isinstance(error, MovedImagesError):
        title = "The images have moved. Choose their file, or any file in their folder"
        if not (name := QFileDialog.getOpenFileName(None, title)[0]):
            return None
        return {"images": enclosing_study(Path(name))}
    raise error


def opened_in(layer: Any) -> Opened:
    """What an image layer shows. One from another reader is taken as (frame, slice, row, col)."""
    if KEY not in layer.metadata:
        if layer.rgb:
            raise EdgeMRFError(f"{layer.name} is in colour; a cine must be grey.")
        data = layer.data[0] if layer.multiscale else layer.data
        spacing = [abs(float(size)) for size in layer.scale[-3:]]
        # A slice scale of 1 beside scaled pixels is napari's default, not a measurement.
        known = len(spacing) == 3 and spacing[0] != 1
        study = study_from_array(data, spacing if known else None, name=layer.name)
        layer.metadata[KEY] = Opened(study, counts_slices=False)
    return layer.metadata[KEY]


def get_reader(path: str | list[str]) -> Callable[[str], list[LayerData]] | None:
    """napari's reader hook. It declines what holds no grey cine that we could read."""
    return _read if isinstance(path, str) and _is_ours(Path(path)) else None


def _is_ours(path: Path) -> bool:
    if path.suffix == work_file.SUFFIX or (path.is_dir() and nifti_studies(path.iterdir())):
        return True
    if path.suffix.lower() in (".tif", ".tiff", ".npy", ".mat", ".zarr", ".zip"):
        try:
            open_study(path)
        except EdgeMRFError as error:
            return isinstance(error, SeveralStacksError)
    return path.exists() and (is_study_file(path) or holds_dicom(path))


def _read(path: str) -> list[Any]:
    options: dict[str, Any] = {}
    target = Path(path)
    if target.is_file() and target.name.upper() != "DICOMDIR" and holds_dicom(target):
        target = enclosing_study(target)
    while True:
        try:
            return [painting_meanwhile(partial(_layer_data, target, options))]
        except EdgeMRFError as error:
            if (more := answer(error)) is None:
                return [(None,)]
            options |= more


def _layer_data(path: Path, options: dict[str, Any]) -> LayerData:
    return open_path(path, **options).decoded().layer_data()


def sample_layers() -> list[LayerData]:
    """The phantom."""
    return [Opened(sample()).layer_data()]


def real_sample_layers() -> list[LayerData]:
    """The downloaded cine."""
    return [Opened(real_sample()).layer_data()]


def write(path: str, layers: list[LayerData]) -> list[str]:
    """napari's writer hook: the whole result, in the format that the name's ending asks for."""
    opened = (options["metadata"].get(KEY) for _, options, _ in layers)
    if not (editor := next((each.editor for each in opened if each and each.editor), None)):
        raise EdgeMRFError("Select the contours layer of a segmented study to save it.")
    if not (name := next((v for k, v in ENDINGS.items() if path.lower().endswith(k)), None)):
        raise EdgeMRFError(f"End the name with one of {', '.join(ENDINGS)}.")
    if name == "work":
        editor.save(path)
    else:
        export_as(editor.result, name, path)
    return [path]
