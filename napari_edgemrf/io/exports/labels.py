"""A label image that lies exactly on its source."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ...result import Result

LEGEND = "1 = left-ventricular cavity, 2 = myocardium"


def write_labels(result: Result, path: Path) -> None:
    """Write NIfTI, in the axes of the source. Slices go to the nearest plane of an even grid."""
    import nibabel

    known = result.acquisition
    if known.shifts_px:
        shifts = np.array(known.shifts_px)[:, None]
        result = replace(result, endo=result.endo + shifts, epi=result.epi + shifts)
    labels = result.labels()
    slice_mm, row_mm, column_mm = known.spacing or (1.0, 1.0, 1.0)
    affine = np.array(known.affine or np.diag([-column_mm, -row_mm, slice_mm, 1]))
    if known.positions_mm and known.spacing:
        planes = known.slice_positions / slice_mm
        apart = np.abs(np.arange(round(planes[-1]) + 1)[:, None] - planes)
        if not np.array_equal(apart.argmin(axis=1), np.arange(len(planes))):
            labels = labels[:, apart.argmin(axis=1)] * (apart.min(axis=1) < 0.6)[:, None, None]

    order = [*np.argsort(known.stored_axes), 3]
    volume = labels.T.transpose(order)
    image = nibabel.Nifti1Image(volume if len(labels) > 1 else volume[..., 0], affine[:, order])
    image.set_qform(image.affine, 1)
    image.set_sform(image.affine, 1)
    image.header.set_xyzt_units("mm", "sec")
    image.header["pixdim"][4] = (known.frame_ms or 1000) / 1000
    image.header["descrip"] = LEGEND
    image.header.set_intent("label")
    image.to_filename(path)
