"""A DICOM export as a study."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...arrays import Array
from ...data.acquisition import check_shape
from ...data.study import Study
from ...errors import EdgeMRFError, FileError
from .dicom_frames import Timeline, align_frames
from .dicom_headers import read_headers
from .dicom_pixels import decode
from .dicom_stacks import (
    FULL_STACK,
    SliceCine,
    Stack,
    choose_stack,
    long_axis_cines,
    normal_of,
    same_grid,
    usual_image,
)
from .lazy import LazySlices

MAX_GAP_RATIO = 2.2
MAX_GAP_MM = 26.0
MAX_MISSING_SLICES = MAX_STRAYS = 2
NOTED_TILT_DEGREES = 4


def read_dicom(path: Path, series: str | None = None) -> Study:
    """Open the short-axis cine in a folder, a zip or one multi-frame file."""
    headers, damaged = read_headers(path)
    if not headers:
        raise damaged[0] if damaged else FileError(path, "holds no images that can be read.")
    stack = choose_stack(headers, series, path)
    slices, strays = _without_strays(stack)
    cines = [_latest_whole(repeats) for repeats in slices]
    size = usual_image(cines).size
    check_shape((max(map(len, cines)), len(cines), *size), path)
    if cines[0][0].position is None and len(cines[0]) > 1:
        raise FileError(
            path,
            "has no image positions (ImagePositionPatient), so slices cannot be told "
            "from frames. Export it again with its geometry.",
        )
    timeline = align_frames(cines, path)
    shape = (timeline.frames, len(cines), *size)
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

    def on_the_grid(index: int) -> Array:
        pixels = decode(timeline.images[index], timeline.frames, dtype)
        if not (others := placement.get("source_planes")) or not others[index]:
            return pixels
        moved = others[index].resampled(
            pixels.astype(np.float32), placement["planes"][index], size, 3
        )
        moved = np.clip(moved, min(pixels.min(), 0), pixels.max())
        return np.asarray(moved if pixels.dtype.kind == "f" else np.rint(moved))

    study = Study(
        LazySlices(shape, dtype, on_the_grid),
        timing=timeline.timing,
        frame_ms=timeline.frame_ms,
        beat_ms=timeline.beat_ms,
        triggered=timeline.timed and min(image.trigger_ms or 0 for image in images) < 40,
        times_ms=_by_slice(timeline, "trigger_ms") if timeline.timed else None,
        instances=_by_slice(timeline, "instance"),
        missing=missing,
        height_cm=images[0].height_cm,
        weight_kg=images[0].weight_kg,
        notes=(*notes, *strays, *stack.notes, *timeline.notes),
        **placement,
    )
    study.sources = {
        (frame, index): image
        for index, frames in enumerate(timeline.images)
        for frame, image in frames.items()
    }
    _check_order(study, timeline, path)
    for name, cine in long_axis_cines(headers, stack).items():
        with suppress(EdgeMRFError):  # a view that cannot be used must not refuse the study
            study.views[name] = _view(cine, path)
    return study


def _view(cine: SliceCine, path: Path) -> Study:
    first, timeline = cine[0], align_frames([cine], path)
    (images,), shape = timeline.images, (timeline.frames, 1, *first.size)
    return Study(
        LazySlices(shape, np.float32, lambda _: decode(images, timeline.frames, np.float32)),
        first.pixel_mm and (first.thickness_mm or 8, *first.pixel_mm),
        name=first.description,
        planes=[first.plane],
        timing=timeline.timing,
        frame_ms=timeline.frame_ms,
        beat_ms=timeline.beat_ms,
    )


def _without_strays(stack: Stack) -> tuple[list[list[SliceCine]], list[str]]:
    """The stack's slices less one or two far beyond either end, and a note on those."""
    slices = stack.slices()
    gaps = np.diff([stack.depth(repeats[0]) for repeats in slices])
    if len(slices) <= FULL_STACK:
        return slices, []
    far = np.flatnonzero(gaps > max(MAX_GAP_RATIO * np.median(gaps), MAX_GAP_MM)) + 1
    kept = max(np.split(np.arange(len(slices)), far), key=len)
    strays = [repeats[0][0] for index, repeats in enumerate(slices) if index not in kept]
    if not 0 < len(strays) <= MAX_STRAYS or len(kept) < FULL_STACK:
        return slices, []
    series = ", ".join(sorted({str(image.series) for image in strays}))
    note = f"{len(strays)} slice(s) of series {series} lie far from the stack, and were left out."
    return [slices[index] for index in kept], [note]


def _latest_whole(repeats: list[SliceCine]) -> SliceCine:
    """The last acquisition of a slice that was not broken off."""
    most = max(map(len, repeats))
    return [cine for cine in repeats if len(cine) > 0.7 * most][-1]


def _placement(
    stack: Stack, cines: list[SliceCine], path: Path
) -> tuple[dict[str, Any], list[str]]:
    """The study's spacing and place in the patient, and notes on its gaps."""
    first = usual_image(cines)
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
    if plane := first.plane:
        # A slice that is stored otherwise takes the usual grid, moved along the normal.
        across, own = stack.normal * [-1, -1, 1], [cine[0].plane for cine in cines]
        others = [None if same_grid(c[0], first) else c[0].plane for c in cines]
        origins = plane.origin + np.outer(depths - stack.depth([first]), across)
        planes = [
            replace(plane, origin=tuple(origin)) if other else each
            for each, other, origin in zip(own, others, origins.tolist(), strict=True)
        ]
        assert planes[0]
        columns = plane.col_step, plane.row_step, across * usual, planes[0].origin
        affine = np.vstack([np.transpose(columns), [0, 0, 0, 1]])
        placement |= {"affine": tuple(map(tuple, affine.tolist())), "planes": planes}
        placement["source_planes"] = others if any(others) else None
    tilts = np.degrees(
        np.arccos(np.abs([normal_of(c[0]) @ stack.normal for c in cines]).clip(0, 1))
    )
    if len(tilted := np.flatnonzero(tilts > NOTED_TILT_DEGREES)):
        where = ", ".join(map(str, tilted))
        notes.append(f"Slice(s) {where} lie up to {tilts.max():.0f}° off the others' plane.")
    return placement, notes


def _by_slice(timeline: Timeline, fact: str) -> list[list[Any]]:
    """A field of each image's header, by slice and frame."""
    return [
        [getattr(images.get(frame), fact, None) for frame in range(timeline.frames)]
        for images in timeline.images
    ]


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
