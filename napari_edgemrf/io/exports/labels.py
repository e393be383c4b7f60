"""A label image that lies exactly on its source."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ...analysis.labels import label_image
from ...data.structures import legend
from ...data.work import Work


def write_labels(result: Work, path: Path) -> None:
    """Write NIfTI, in the axes of the source. Slices go to the nearest plane of an even grid."""
    import nibabel

    known = result.acquisition
    labels, affine = label_image(_on_first_grid(result)), known.grid_affine
    if known.positions_mm and known.spacing:
        planes = known.slice_positions / known.spacing[0]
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
    image.header["descrip"] = legend(result.contours).replace(" = ", " ")
    image.header.set_intent("label")
    image.to_filename(path)


def _on_first_grid(work: Work) -> Work:
    """The contours in the pixels of slice 0, whose field of view the other slices may not share."""
    known = work.acquisition
    origins = np.array([known.plane(index).origin for index in range(known.shape[1])])
    shifts = known.plane(0).from_patient(origins)[:, None]
    if not known.planes or np.abs(shifts).max() <= 0.05:
        return work
    moved = {name: replace(c, outlines=c.outlines + shifts) for name, c in work.contours.items()}
    if (pixels := work.papillary_pixels) is not None:
        places = pixels[:, 2:] + np.rint(shifts[pixels[:, 1], 0]).astype(int)
        pixels = np.c_[pixels[:, :2], np.clip(places, 0, np.array(known.shape[2:]) - 1)]
    return replace(work, contours=moved, papillary_pixels=pixels)
