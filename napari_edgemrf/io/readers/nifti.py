"""NIfTI files, and ACDC's folders of them."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from ...arrays import Array
from ...data.acquisition import check_shape
from ...data.study import Study
from ...errors import FileError, reading
from .lazy import LazySlices

MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}
MS_PER_UNIT = {"sec": 1000.0, "msec": 1.0, "usec": 0.001}
CINE_FRAMES = 5


def is_nifti(path: Path) -> bool:
    """Whether a file is named as NIfTI."""
    return path.name.lower().endswith((".nii", ".nii.gz"))


def read_nifti(*paths: Path) -> Study:
    """Open one 3D or 4D file, or several 3D files as the frames of one study."""
    with reading(paths[0], "NIfTI"):
        files: list[Any] = [nibabel.load(path) for path in paths]
    header, stored = files[0].header, files[0].shape
    if any(file.shape != stored for file in files):
        raise FileError(paths[0].parent, "holds phases of different shapes.")
    if sum(size > 1 for size in stored[3:]) > 1 or files[0].get_data_dtype().kind not in "uif":
        raise FileError(paths[0], f"is not a 3D or 4D grey image: its shape is {stored}.")
    sizes = (*stored, 1, 1)[:3]
    space_unit, time_unit = header.get_xyzt_units()
    zooms = np.abs(header["pixdim"][1:4].astype(float))
    affine = np.array(files[0].affine)
    lengths = np.linalg.norm(affine[:3, :3], axis=0)
    if (zooms == 1).all():
        zooms = lengths
    known = not np.allclose(zooms, 1) and (zooms > 0).all()
    if known and not np.allclose(lengths, 1) and not np.allclose(lengths, zooms, rtol=0.02):
        raise FileError(
            paths[0],
            f"states two spacings: {zooms.round(3)} in pixdim and "
            f"{lengths.round(3)} in its sform. Correct the header.",
        )
    scale = MM_PER_UNIT.get(space_unit, 1.0)
    affine[:3] *= scale
    affine[:3, :3] *= zooms / lengths
    zooms = zooms * scale

    across = _slice_axis(sizes, zooms)
    columns, rows = (axis for axis in range(3) if axis != across)
    frames = int(np.prod(stored[3:], dtype=object)) * len(files)
    shape = (frames, sizes[across], sizes[rows], sizes[columns])
    check_shape(shape, paths[0])

    @cache
    def volume() -> Array:
        with reading(paths[0], "NIfTI (it may be truncated)"):
            phases = [np.asarray(file.dataobj).reshape((*sizes, -1), order="F") for file in files]
        ordered = [phase.transpose(3, across, rows, columns) for phase in phases]
        return ordered[0] if len(ordered) == 1 else np.concatenate(ordered)

    plain = all((file.dataobj.slope, file.dataobj.inter) == (1, 0) for file in files)
    dtype = np.result_type(*(file.get_data_dtype() for file in files)) if plain else np.float32
    # Tools write 1 s, or a repetition time, when they do not know the time between frames.
    frame_ms = float(header["pixdim"][4]) * MS_PER_UNIT.get(time_unit, 0)
    timed = len(stored) == 4 and frames >= CINE_FRAMES and 5 <= frame_ms <= 200
    timing = "unlinked" if frames < CINE_FRAMES else "cycle"
    return Study(
        LazySlices(shape, dtype, lambda index: volume()[:, index]),
        zooms[[across, rows, columns]].tolist() if known else None,
        timing="open" if timed and frames * frame_ms > 2500 else timing,
        affine=tuple(map(tuple, affine[:, [columns, rows, across, 3]].tolist())),
        frame_ms=frame_ms if timed else None,
        stored_axes=(columns, rows, across),
    )


def _slice_axis(sizes: tuple[int, ...], zooms: Array) -> int:
    """Slices are much thicker than pixels; failing that, they are much fewer."""
    if min(sizes) > 1 and zooms.max() > 1.5 * np.median(zooms):
        return int(zooms.argmax())
    return int(np.argmin(sizes)) if 2 * min(sizes) < np.median(sizes) else 2


def acdc_phases(folder: Path) -> list[Path]:
    """The images of ED and ES in an ACDC patient folder, in order of time."""
    return sorted(
        path
        for path in folder.glob("[!.]*_frame*.nii*")
        if re.search(r"_frame\d+\.nii(\.gz)?$", path.name)
    )


def acdc_info(folder: Path) -> dict[str, float]:
    """The numbers in an ACDC folder's Info.cfg."""
    path = folder / "Info.cfg"
    with reading(path, "text"):
        text = path.read_text("utf-8-sig") if path.exists() else ""
    return {key: float(value) for key, value in re.findall(r"(\w+):\s*(\d+\.?\d*)\s", text + "\n")}


def read_acdc(folder: Path) -> Study:
    """Open a patient's 4D file or, if there is none, ED and ES as two unlinked frames."""
    cines, info = sorted(folder.glob("[!.]*_4d.nii*")), acdc_info(folder)
    if cines:
        study = read_nifti(cines[0])
    else:
        study = read_nifti(*acdc_phases(folder)).with_facts(timing="unlinked")
    return study.with_facts(height_cm=info.get("Height"), weight_kg=info.get("Weight"))
