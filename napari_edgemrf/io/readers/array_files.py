"""Formats that hold little more than an array: TIFF, OME-Zarr, .npy and York's .mat."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from ...data.acquisition import check_shape
from ...data.study import Study
from ...errors import FileError, reading

MM_PER_UNIT = {
    **dict.fromkeys(["mm", "millimeter"], 1.0),
    **dict.fromkeys(["cm", "centimeter"], 10.0),
    **dict.fromkeys(["m", "meter"], 1000.0),
    **dict.fromkeys(["µm", "um", "micron", "micrometer", r"\u00B5m"], 0.001),
}
MS_PER_UNIT = {"s": 1000.0, "sec": 1000.0, "second": 1000.0, "ms": 1.0, "millisecond": 1.0}


def study_from_array(
    array: Any, spacing: Sequence[float] | None = None, axes: str | None = None, **known: Any
) -> Study:
    """A study from an array whose `axes` are among T, Z, Y and X; by default the last of TZYX.

    A slice distance of 1 is what programs write when they know none.
    """
    shape = _study_shape(array.shape, axes, "The image")
    if axes is not None and axes != "TZYX":
        order = [axes.index(axis) for axis in "TZYX" if axis in axes]
        rest = [axis for axis in range(len(axes)) if axis not in order]
        array = array.transpose(order + rest)
    if spacing is not None and (np.isclose(spacing[0], 1, 1e-6) or not np.all(spacing)):
        spacing = None
    known.setdefault("timing", "cycle" if shape[0] >= 5 else "unlinked")
    return Study(array.reshape(shape), spacing, **known)


def _study_shape(shape: Sequence[int], axes: str | None, name: object) -> tuple[int, ...]:
    if not 2 <= len(shape) <= len(axes or "TZYX"):
        raise FileError(name, f"is shaped {tuple(shape)}, not (frame, slice, row, column).")
    sizes = dict(zip(axes or "TZYX"[-len(shape) :], shape, strict=True))
    if any(size > 1 for axis, size in sizes.items() if axis not in "TZYX"):
        raise FileError(name, f"has colours or channels (axes {axes}); save it in grey.")
    study_shape = tuple(sizes.get(axis, 1) for axis in "TZYX")
    check_shape(study_shape, name)
    return study_shape


def _frame_ms(step: Any, unit: str) -> float | None:
    step = float(step or 0) * MS_PER_UNIT.get(unit, 0)
    return step if 5 <= step <= 200 else None


def read_npy(path: Path) -> Study:
    """Open a (frame, slice, row, col) or (slice, row, col) array."""
    with reading(path, "a NumPy array"):
        array = np.load(path, mmap_mode="r", allow_pickle=False)
        _study_shape(array.shape, None, path)
    return study_from_array(array)


def read_tiff(path: Path) -> Study:
    """Open a plain, ImageJ or OME TIFF."""
    import tifffile

    with reading(path, "TIFF"), tifffile.TiffFile(path) as file:
        series = file.series[0]
        axes = series.axes if set(series.axes) <= set("TZCYXS") else None
        if series.axes == "IYX":
            raise FileError(
                path,
                "is a flat run of pages, which may be frames, slices or both. "
                "Save it as a hyperstack or as OME-TIFF.",
            )
        # tifffile takes a first axis of 3 or 4 for colour planes when it writes a plain array.
        if file.is_shaped and not series.axes.endswith("S") and "Q" in series.axes:
            axes = None
        _study_shape(series.shape, axes, path)
        spacing, frame_ms = None, None
        if file.ome_metadata:
            found = ElementTree.fromstring(file.ome_metadata).find(".//{*}Pixels")
            ome = {} if found is None else found.attrib
            spacing = [
                float(ome.get(f"PhysicalSize{axis}", 0))
                * MM_PER_UNIT.get(ome.get(f"PhysicalSize{axis}Unit", "µm"), 0)
                for axis in "ZYX"
            ]
            frame_ms = _frame_ms(ome.get("TimeIncrement"), ome.get("TimeIncrementUnit", "s"))
        elif imagej := file.imagej_metadata:
            per_column, per_row = file.pages.first.resolution
            unit = MM_PER_UNIT.get(imagej.get("unit", ""), 0)
            spacing = [unit * imagej.get("spacing", 0), unit / per_row, unit / per_column]
            frame_ms = _frame_ms(imagej.get("finterval"), imagej.get("tunit", "sec"))
        array = series.asarray()
    return study_from_array(array, spacing, axes, frame_ms=frame_ms)


def read_ome_zarr(path: Path) -> Study:
    """Open the finest level of an OME-Zarr image (NGFF 0.4 or 0.5)."""
    import dask.array as da
    import zarr

    with reading(path, "OME-Zarr"):
        group: Any = zarr.open_group(path, mode="r")
        attributes: Any = dict(group.attrs)
        if "bioformats2raw.layout" in attributes.get("ome", attributes):
            group = group["0"]
            attributes = dict(group.attrs)
        image = attributes.get("ome", attributes)["multiscales"][0]
        level = image["datasets"][0]
        array: Any = group[level["path"]]
        axes = _zarr_axes(image["axes"])
        _study_shape(array.shape, axes, path)
        scale = np.ones(len(axes))
        for step in level["coordinateTransformations"] + image.get("coordinateTransformations", []):
            scale *= step.get("scale", 1)
        steps = dict(zip(axes, scale, strict=True))
        units = {name: axis.get("unit") for name, axis in zip(axes, image["axes"], strict=True)}
        spacing = [steps.get(a, 0) * MM_PER_UNIT.get(units.get(a) or "mm", 0) for a in "ZYX"]
        frame_ms = _frame_ms(steps.get("T"), units.get("T") or "")
    return study_from_array(da.from_array(array, array.chunks), spacing, axes, frame_ms=frame_ms)


def _zarr_axes(axes: list[dict[str, str]]) -> str:
    """A letter for each axis, by its type. Spatial ones with other names are Z, Y, X in turn."""
    by_name = {"t": "time", "z": "space", "y": "space", "x": "space"}
    kinds = [axis.get("type") or by_name.get(axis["name"].lower()) for axis in axes]
    space = [
        axis["name"].upper() for axis, kind in zip(axes, kinds, strict=True) if kind == "space"
    ]
    letters = iter(space if set(space) <= set("ZYX") else "ZYX"[-len(space) :])
    return "".join(next(letters) if k == "space" else "T" if k == "time" else "C" for k in kinds)


def read_york(path: Path) -> Study:
    """Open `sol_yxzt_patN.mat`, with the spacing from a `metadata.txt` beside or above it."""
    from scipy.io import loadmat, whosmat

    with reading(path, "a MATLAB file"):
        shapes = {name: shape for name, shape, _ in whosmat(path)}
        if "sol_yxzt" not in shapes:
            raise FileError(path, "has no variable sol_yxzt, which holds York's images.")
        _study_shape(shapes["sol_yxzt"], "YXZT"[: len(shapes["sol_yxzt"])], path)
        array = loadmat(path, variable_names=["sol_yxzt"])["sol_yxzt"]
    return study_from_array(array, _york_spacing(path), "YXZT"[: array.ndim])


def _york_spacing(path: Path) -> tuple[float, float, float] | None:
    subject = re.findall(r"\d+", path.stem)[-1:]
    for table in filter(Path.exists, (folder / "metadata.txt" for folder in path.parents[:2])):
        with reading(table, "York's table of spacings"):
            for line in table.read_text("utf-8-sig").splitlines()[1:]:
                numbers = [float(number) for number in re.findall(r"\d+\.?\d*", line)]
                if subject and numbers[:1] == [float(subject[0])]:
                    return numbers[2], numbers[1], numbers[1]
    return None
