"""Labels and images as NIfTI that lies exactly on the source."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.ndimage import shift

from ...analysis.labels import label_image
from ...arrays import Array
from ...data.acquisition import Acquisition
from ...data.structures import legend
from ...data.work import Work
from ..images import with_images


def write_labels(work: Work, path: Path) -> None:
    """Write the label image."""
    image = _nifti(label_image(_on_first_grid(work)), work.acquisition)
    image.header["descrip"] = legend(work.contours).replace(" = ", " ")
    image.header.set_intent("label")
    image.to_filename(path)


def write_images(work: Work, path: Path) -> None:
    """Write the cine, on the grid of the labels."""
    study = with_images(work).study
    assert study
    pixels, shifts = np.array(study.pixels), _shifts(work.acquisition)
    for index in np.flatnonzero(shifts.any(axis=1)):
        pixels[:, index] = shift(pixels[:, index], (0, *shifts[index]), order=1)
    cine_image(pixels, work.acquisition).to_filename(path)


def cine_image(pixels: Array, known: Acquisition) -> Any:
    """(frame, slice, row, col) pixels as NIfTI, marked so that its frame time is believed."""
    from ..readers.nifti import OWN_CINE

    image = _nifti(pixels, known)
    image.header["descrip"] = OWN_CINE
    return image


def _nifti(values: Array, known: Acquisition) -> Any:
    """In the axes of the source. Slices go to the nearest plane of an even grid."""
    import nibabel

    if known.positions_mm and known.spacing:
        planes = known.slice_positions / known.spacing[0]
        apart = np.abs(np.arange(round(planes[-1]) + 1)[:, None] - planes)
        if not np.array_equal(apart.argmin(axis=1), np.arange(len(planes))):
            values = values[:, apart.argmin(axis=1)] * (apart.min(axis=1) < 0.6)[:, None, None]
    order = [*np.argsort(known.stored_axes), 3]
    volume = values.T.transpose(order)
    image = nibabel.Nifti1Image(
        volume if len(values) > 1 else volume[..., 0], None, dtype=values.dtype
    )
    header = image.header
    header.set_qform(known.grid_affine[:, order], 1)
    header.set_sform(known.grid_affine[:, order], 1)
    header.set_xyzt_units("mm")
    # Programs differ in which of a file's two places they believe, so both are the source's own.
    for name, stated in known.nifti_fields:
        header[name] = np.reshape(stated, header[name].shape)
    header.set_xyzt_units(header.get_xyzt_units()[0], "sec")
    header["pixdim"][4] = (known.frame_ms or 1000) / 1000
    return image


def _shifts(known: Acquisition) -> Array:
    """(slice, 2): where each slice's first pixel lies in slice 0, whose view it may not share."""
    origins = np.array([known.plane(index).origin for index in range(known.shape[1])])
    shifts = known.plane(0).from_patient(origins)
    return np.asarray(shifts * (bool(known.planes) and np.abs(shifts).max() > 0.05))


def _on_first_grid(work: Work) -> Work:
    """The contours in the pixels of slice 0."""
    known = work.acquisition
    if not (shifts := _shifts(known)[:, None]).any():
        return work
    moved = {name: replace(c, outlines=c.outlines + shifts) for name, c in work.contours.items()}
    if (pixels := work.papillary_pixels) is not None:
        places = pixels[:, 2:] + np.rint(shifts[pixels[:, 1], 0]).astype(int)
        pixels = np.c_[pixels[:, :2], np.clip(places, 0, np.array(known.shape[2:]) - 1)]
    return replace(work, contours=moved, papillary_pixels=pixels)
