"""Ways in which scanners, archives and anonymisers store a study, none of which changes the heart.

Each takes a study's images by slice, and a random generator, and changes them in place.
"""

import copy

import numpy as np
from dicom_files import as_series
from pydicom import uid
from pydicom.dataelem import DataElement
from scipy.ndimage import affine_transform


def every(slices):
    return [image for cine in slices for image in cine]


def some(slices, rng):
    return [image for z in rng.choice(len(slices), 3, replace=False) for image in slices[z]]


def regrid(image, matrix, offset, shape):
    """Store an image so that its pixel p is what was pixel `matrix @ p + offset`."""
    across, down = np.reshape(image.ImageOrientationPatient, (2, 3)).astype(float)
    steps = np.array([down, across]) * np.array(image.PixelSpacing, float)[:, None]
    origin, steps = np.array(image.ImagePositionPatient, float) + offset @ steps, matrix.T @ steps
    sizes = np.linalg.norm(steps, axis=1)
    pixels = affine_transform(
        image.pixel_array.astype(float), matrix, offset, shape, mode="nearest"
    )
    image.set_pixel_data(
        np.rint(pixels).clip(0).astype("u2"), "MONOCHROME2", 16, generate_instance_uid=False
    )
    image.ImagePositionPatient = [f"{mm:.5f}" for mm in origin]
    image.PixelSpacing = [f"{mm:.6f}" for mm in sizes]
    image.ImageOrientationPatient = [f"{v:.8f}" for v in (steps / sizes[:, None])[::-1].ravel()]


def turned(slices, rng):
    for image in some(slices, rng):
        last = image.Rows - 1
        regrid(image, np.array([[0, -1], [1, 0]]), np.array([last, 0]), (image.Columns, image.Rows))


def mirrored(slices, rng):
    for image in some(slices, rng):
        regrid(
            image, np.diag([1, -1]), np.array([0, image.Columns - 1]), (image.Rows, image.Columns)
        )


def narrowed(slices, rng):
    for image in some(slices, rng):
        regrid(image, np.eye(2), np.array([0, 6]), (image.Rows, image.Columns - 10))


def finer(slices, rng):
    for image in some(slices, rng):
        regrid(
            image,
            0.85 * np.eye(2),
            np.zeros(2),
            (round(image.Rows / 0.85), round(image.Columns / 0.85)),
        )


def tilted(slices, rng):
    for image in slices[rng.integers(len(slices))]:
        across, down = np.reshape(image.ImageOrientationPatient, (2, 3)).astype(float)
        leaning = down * np.cos(0.05) + np.cross(across, down) * np.sin(0.05)
        shift = (down - leaning) * image.PixelSpacing[0] * (image.Rows - 1) / 2
        image.ImagePositionPatient = [f"{mm:.5f}" for mm in shift + image.ImagePositionPatient]
        image.ImageOrientationPatient = [f"{v:.8f}" for v in (*across, *leaning)]


def a_series_a_slice(slices, rng):
    slices[:] = [as_series(cine, 40 - z) for z, cine in enumerate(slices)]


def stale_heart_rate(slices, rng):
    for image in every(slices):
        image.HeartRate = 48


def misleading_description(slices, rng):
    for image in every(slices):
        image.SeriesDescription = "SAX post perfusion, flow comp"


def other_components(slices, rng):
    for cine in slices:
        for kind in ("R", "I", "P"):
            for image in copy.deepcopy(cine[:10]):
                image.ImageType, image.SOPInstanceUID = (
                    ["ORIGINAL", "PRIMARY", kind],
                    uid.generate_uid(),
                )
                image.PixelData = bytes(len(image.PixelData))
                cine.append(image)


def derived_copy(slices, rng):
    copies = as_series(
        every(slices), 900, ImageType=["DERIVED", "PRIMARY", "M"], AcquisitionTime="120000"
    )
    for image in copies:
        image.PixelData = bytes(len(image.PixelData))
    slices.append(copies)


def rounded(slices, rng):
    for image in every(slices):
        moved = rng.uniform(-0.005, 0.005, 3) + image.ImagePositionPatient
        image.ImagePositionPatient = [f"{mm:.4f}" for mm in moved]


def new_uids(slices, rng):
    for image in every(slices):
        image.SeriesInstanceUID, image.StudyInstanceUID = uid.generate_uid(), uid.generate_uid()


def numbers_as_text(slices, rng):
    for image in every(slices):
        for keyword in ("PixelSpacing", "ImagePositionPatient"):
            image[keyword] = DataElement(keyword, "UT", "\\".join(map(str, image.get(keyword))))


WAYS = [
    *(turned, mirrored, narrowed, finer, tilted, a_series_a_slice, stale_heart_rate),
    *(misleading_description, other_components, derived_copy, rounded, new_uids, numbers_as_text),
]
"""In an order in which any of them can be combined."""
