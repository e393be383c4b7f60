"""NIfTI files."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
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
PLACING = (
    *("pixdim", "xyzt_units", "qform_code", "quatern_b", "quatern_c", "quatern_d"),
    *("qoffset_x", "qoffset_y", "qoffset_z", "sform_code", "srow_x", "srow_y", "srow_z"),
)
BIOBANK_CINE, OWN_CINE = "sa.nii.gz", b"napari-edgemrf cine"


def read_nifti(*paths: Path) -> Study:
    """Open one 3D or 4D file, or several that are each a frame or each a slice of one study."""
    with reading(paths[0], "NIfTI"):
        files: list[Any] = [nibabel.load(path) for path in paths]
    header, stored = files[0].header, files[0].shape
    if any(file.shape != stored for file in files):
        raise FileError(paths[0].parent, "holds parts of a study with different shapes.")
    if sum(size > 1 for size in stored[3:]) > 1 or files[0].get_data_dtype().kind not in "uif":
        raise FileError(paths[0], f"is not a 3D or 4D grey image: its shape is {stored}.")
    sizes = (*stored, 1, 1)[:3]
    space_unit = header.get_xyzt_units()[0]
    zooms = np.abs(header["pixdim"][1:4].astype(float))
    affine = np.array(files[0].affine)
    by_slice = len(files) > 1 and sizes[2] == 1
    if by_slice:
        files, affine = _as_slices(files)
        sizes, zooms[2] = (*sizes[:2], len(files)), np.linalg.norm(affine[:3, 2])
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

    across = 2 if by_slice else _slice_axis(sizes, zooms)
    # Converters write 1 for a slice distance that they have lost.
    known = known and abs(zooms[across] / scale - 1) > 1e-6
    columns, rows = (axis for axis in range(3) if axis != across)
    frames = int(np.prod(stored[3:], dtype=object)) * (1 if by_slice else len(files))
    shape = (frames, sizes[across], sizes[rows], sizes[columns])
    check_shape(shape, paths[0])

    @cache
    def volume() -> Array:
        with reading(paths[0], "NIfTI (it may be truncated)"):
            each = (*stored, 1, 1)[:3]
            parts = [np.asarray(file.dataobj).reshape((*each, -1), order="F") for file in files]
        ordered = [part.transpose(3, across, rows, columns) for part in parts]
        return ordered[0] if len(ordered) == 1 else np.concatenate(ordered, axis=int(by_slice))

    plain = all((file.dataobj.slope, file.dataobj.inter) == (1, 0) for file in files)
    dtype = np.result_type(*(file.get_data_dtype() for file in files)) if plain else np.float32
    frame_ms = _frame_ms(paths[:1] if by_slice else paths, header, frames) or 0
    timed = frames >= CINE_FRAMES and 5 <= frame_ms <= 200
    placing = [] if by_slice else [(name, header[name].ravel().tolist()) for name in PLACING]
    timing = "unlinked" if frames < CINE_FRAMES else "cycle"
    return Study(
        LazySlices(shape, dtype, lambda index: volume()[:, index]),
        zooms[[across, rows, columns]].tolist() if known else None,
        timing="open" if timed and frames * frame_ms > 2500 else timing,
        affine=tuple(map(tuple, affine[:, [columns, rows, across, 3]].tolist())),
        frame_ms=frame_ms if timed else None,
        stored_axes=(columns, rows, across),
        nifti_fields=placing,
    )


def _slice_axis(sizes: tuple[int, ...], zooms: Array) -> int:
    """Slices are much thicker than pixels; failing that, they are much fewer."""
    if min(sizes) > 1 and zooms.max() > 1.5 * np.median(zooms):
        return int(zooms.argmax())
    return int(np.argmin(sizes)) if 2 * min(sizes) < np.median(sizes) else 2


def _frame_ms(paths: Sequence[Path], header: Any, frames: int) -> float | None:
    """The time between frames, if it is sure.

    dcm2niix writes the repetition time into `pixdim[4]`, and other tools write 1 s, so that needs
    confirming: by a heartbeat in the JSON beside it, or by a writer that is known to mean it.
    """
    if len(paths) > 1:
        stamps = [re.search(r"_t(\d+)\.nii", path.name) for path in paths]
        steps = np.diff([int(stamp[1]) for stamp in stamps if stamp])
        even = len(steps) == frames - 1 and np.ptp(steps) < 0.1 * steps.mean()
        return float(steps.mean()) if even and steps.mean() > 10 else None
    step = float(header["pixdim"][4]) * MS_PER_UNIT.get(header.get_xyzt_units()[1], 0)
    beat_ms = _sidecar_beat_ms(paths[0])
    is_meant = paths[0].name == BIOBANK_CINE or header["descrip"].item().startswith(OWN_CINE)
    return step if is_meant or (beat_ms and abs(frames * step / beat_ms - 1) < 0.05) else None


def _sidecar_beat_ms(path: Path) -> float | None:
    sidecar = path.with_name(re.sub(r"\.nii(\.gz)?$", ".json", path.name, flags=re.I))
    with suppress(OSError, ValueError, TypeError, AttributeError, KeyError, ZeroDivisionError):
        facts = json.loads(sidecar.read_bytes())
        return float(facts.get("NominalInterval") or 60_000 / facts["HeartRate"])
    return None


def _as_slices(files: list[Any]) -> tuple[list[Any], Array]:
    """Files of one slice each in order of position, and the affine of their stack."""
    affine = np.array(files[0].affine)
    normal = affine[:3, 2] / np.linalg.norm(affine[:3, 2])
    depths = np.array([file.affine[:3, 3] @ normal for file in files])
    if np.ptp(depths) < 0.01:
        return files, affine
    gaps = np.diff(np.sort(depths))
    if np.ptp(gaps) > 0.05 * gaps.mean():
        raise FileError(
            Path(files[0].get_filename()).parent,
            f"holds a file for each slice, but they are {gaps.min():.1f} to {gaps.max():.1f} mm "
            "apart, so one is missing or repeated. Restore or remove it, or use the DICOM files.",
        )
    files = [files[index] for index in np.argsort(depths)]
    affine[:3, 2], affine[:3, 3] = normal * gaps.mean(), files[0].affine[:3, 3]
    return files, affine
