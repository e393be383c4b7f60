"""A DICOM export as a study."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.pixels.utils import iter_pixels, pixel_array
from pydicom.uid import ImplicitVRLittleEndian

from ...arrays import Array
from ...data.acquisition import check_shape
from ...data.study import Study
from ...errors import FileError, reading
from ...geometry.planes import Plane
from .dicom_frames import Timeline, align_frames
from .dicom_headers import File, Header, open_file, read_headers
from .dicom_stacks import SliceCine, Stack, choose_stack
from .lazy import LazySlices

MAX_GAP_RATIO = 2.2
MAX_GAP_MM = 26.0
MAX_MISSING_SLICES = 2


def read_dicom(path: Path, series: str | None = None) -> Study:
    """Open the short-axis cine in a folder, a zip or one multi-frame file."""
    headers, damaged = read_headers(path)
    if not headers:
        raise damaged[0] if damaged else FileError(path, "holds no images that can be read.")
    stack = choose_stack(headers, series, path)
    slices = stack.slices()
    cines = [_latest_whole(repeats) for repeats in slices]
    check_shape((max(map(len, cines)), len(cines), *cines[0][0].size), path)
    if cines[0][0].position is None and len(cines[0]) > 1:
        raise FileError(
            path,
            "has no image positions (ImagePositionPatient), so slices cannot be told "
            "from frames. Export it again with its geometry.",
        )
    timeline = align_frames(cines, path)
    shape = (timeline.frames, len(cines), *cines[0][0].size)
    missing = tuple(
        (frame, index)
        for index, images in enumerate(timeline.images)
        for frame in range(timeline.frames)
        if frame not in images
    )
    placement, notes = _placement(stack, cines, path)
    if damaged and (missing or notes):
        advice = "Restore it, or remove it to go on without that image."
        raise FileError(damaged[0].file, damaged[0].problem, f"{damaged[0].cause}. {advice}")
    # Notes are shared with the results, so they name no file.
    if damaged:
        notes.append(f"{len(damaged)} damaged DICOM file(s) beside the cine were passed over.")
    for index, repeats in enumerate(slices):
        if len(repeats) > 1:
            used = "the later" if cines[index] is repeats[-1] else "the last complete one"
            notes.append(f"Slice {index} was acquired {len(repeats)} times; {used} is used.")
    if missing:
        where = ", ".join(str(index) for index in sorted({index for _, index in missing}))
        notes.append(
            f"{len(missing)} image(s) are missing, in slice(s) {where}; "
            "their contours follow the frames beside them."
        )

    images = [image for cine in cines for image in cine]
    stored = np.result_type(*{image.dtype for image in images})
    dtype = stored if all(image.rescale == (1, 0) for image in images) else np.float32
    study = Study(
        LazySlices(shape, dtype, lambda index: _decode(timeline.images[index], shape, dtype)),
        timing=timeline.timing,
        frame_ms=timeline.frame_ms,
        beat_ms=timeline.beat_ms,
        triggered=timeline.timed and min(image.trigger_ms or 0 for image in images) < 40,
        times_ms=_by_slice(timeline, "trigger_ms") if timeline.timed else None,
        instances=_by_slice(timeline, "instance"),
        missing=missing,
        height_cm=images[0].height_cm,
        weight_kg=images[0].weight_kg,
        notes=tuple(notes + timeline.notes),
        **placement,
    )
    study.sources = {
        (frame, index): image
        for index, frames in enumerate(timeline.images)
        for frame, image in frames.items()
    }
    _check_order(study, timeline, path)
    return study


def _latest_whole(repeats: list[SliceCine]) -> SliceCine:
    """The last acquisition of a slice that was not broken off."""
    most = max(map(len, repeats))
    return [cine for cine in repeats if len(cine) > 0.7 * most][-1]


def _placement(
    stack: Stack, cines: list[SliceCine], path: Path
) -> tuple[dict[str, Any], list[str]]:
    """The study's spacing and place in the patient, and notes on its gaps."""
    first = cines[0][0]
    depths = np.array([stack.depth(cine) for cine in cines])
    gaps = np.diff(depths)
    usual = float(np.quantile(gaps, 0.5, method="lower")) if len(gaps) else first.thickness_mm or 8
    if first.pixel_mm is None:
        return {"positions_mm": tuple((depths - depths[0]).tolist())}, []
    notes = []
    if len(gaps) and np.abs(gaps / usual - 1).max() > 0.05:
        wide = np.flatnonzero(gaps > 1.6 * usual)
        if len(wide) > MAX_MISSING_SLICES or gaps.max() > min(MAX_GAP_RATIO * usual, MAX_GAP_MM):
            raise FileError(
                path,
                f"lacks too many slices: the widest gap is {gaps.max():.1f} mm where "
                f"{usual:.1f} mm is usual. At most {MAX_MISSING_SLICES} may be missing, not side "
                f"by side, leaving gaps up to {MAX_GAP_MM:.0f} mm. Export the whole stack again.",
            )
        notes = [f"A slice is missing between slices {i} and {i + 1}." for i in wide]
        notes.append(
            f"The slices are unevenly spaced ({gaps.min():.1f} to {gaps.max():.1f} mm); "
            "volumes are integrated over their true positions."
        )
    elif len(gaps):
        usual = float(gaps.mean())

    placement: dict[str, Any] = {
        "spacing": (usual, *first.pixel_mm),
        "positions_mm": tuple((depths - depths[0]).tolist()),
    }
    if first.orientation and first.position:
        along_row, along_column = np.reshape(first.orientation, (2, 3))
        row_mm, column_mm = first.pixel_mm
        lps = np.eye(4)
        lps[:3] = np.transpose(
            [along_row * column_mm, along_column * row_mm, stack.normal * usual, first.position]
        )
        placement["affine"] = tuple(map(tuple, (np.diag([-1, -1, 1, 1]) @ lps).tolist()))
        placement["planes"] = [_plane(cine[0]) for cine in cines]
    return placement, notes


def _plane(image: Header) -> Plane:
    assert image.orientation and image.position and image.pixel_mm
    along_row, along_column = np.reshape(image.orientation, (2, 3))
    row_mm, column_mm = image.pixel_mm
    lps = np.array([image.position, along_column * row_mm, along_row * column_mm])
    return Plane(*map(tuple, (lps * [-1, -1, 1]).tolist()))


def _by_slice(timeline: Timeline, fact: str) -> list[list[Any]]:
    """A field of each image's header, by slice and frame."""
    return [
        [getattr(images.get(frame), fact, None) for frame in range(timeline.frames)]
        for images in timeline.images
    ]


def _decode(images: dict[int, Header], shape: tuple[int, ...], dtype: Any) -> Array:
    """One slice's frames. A missing image is shown as its nearest neighbour in time."""
    pixels = np.empty((shape[0], *shape[2:]), dtype)
    by_file: dict[str, list[int]] = defaultdict(list)
    for frame, image in images.items():
        by_file[str(image.file)].append(frame)
    for frames in by_file.values():
        file = images[frames[0]].file
        with reading(file, "DICOM (it may be truncated)"):
            planes = _planes(file, [images[frame].frame for frame in frames])
            for frame, plane in zip(frames, planes, strict=True):
                slope, intercept = images[frame].rescale
                pixels[frame] = plane if (slope, intercept) == (1, 0) else plane * slope + intercept
    for frame in set(range(shape[0])) - set(images):
        pixels[frame] = pixels[min(images, key=lambda other: abs(other - frame))]
    return pixels


def _planes(file: File, indices: list[int | None]) -> list[Array]:
    with open_file(file) as stream:
        dataset = pydicom.dcmread(stream, force=True)
    dataset.file_meta.setdefault("TransferSyntaxUID", ImplicitVRLittleEndian)
    if indices == [None]:
        planes = [pixel_array(dataset)]
    else:
        planes = list(iter_pixels(dataset, indices=[index or 0 for index in indices]))
    if dataset.PhotometricInterpretation == "MONOCHROME1":
        return [(2**dataset.BitsStored - 1) - plane.astype(np.int64) for plane in planes]
    return planes


def _check_order(study: Study, timeline: Timeline, path: Path) -> None:
    """Without trigger times, make sure that the numbering at least follows the motion."""
    if timeline.timed or timeline.frames < 8:
        return
    frames = study.read_slice(study.shape[1] // 2)
    coarse = frames[:, : frames.shape[1] // 4 * 4].reshape(len(frames), -1, 4, frames.shape[2])
    frames = coarse.mean(axis=2)
    frames /= frames.mean(axis=(1, 2), keepdims=True) + 1e-9
    if np.mean(np.diff(frames, axis=0) ** 2) > 0.8 * 2 * frames.var(axis=0, ddof=1).mean():
        raise FileError(
            path,
            "has no trigger times, and its instance numbers do not follow the heartbeat, "
            "so the order of the frames is unknown. Export it again with its headers.",
        )
