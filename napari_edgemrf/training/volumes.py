"""What the networks learn from: single frames, labelled by experts or by a model."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import numpy as np

from .. import contours
from ..arrays import Array
from ..data.model import Model
from ..data.structures import STRUCTURES
from ..data.study import Study
from ..errors import NoVentricleError
from ..io.readers.labelled import Case
from ..samples.phantom import make_phantom
from ..segmentation import segment
from ..segmentation.scale import USUAL_PIXEL_MM, heart_size_mm

USUAL_SLICE_MM = 8.0
SURE_CONFIDENCE, SURE_SHARE_ERROR = 0.8, 0.2


@dataclass(frozen=True)
class Volume:
    """One frame of a study. Contours, centres and points are in pixels.

    Attributes
    ----------
    pixel_mm : the size of a pixel at the scale that the model works at
    span : the first and the last slice with a cavity
    outlines : by structure and slice, the contours that are taught
    presence : by structure, (slice,) 1 where it is there, 0 where it is not, NaN where untaught
    depth_mm : (slice, 2), how far the cavity goes on towards base and apex; NaN where untaught
    """

    images: Array
    pixel_mm: Array
    centers: Array
    span: tuple[int, int]
    outlines: dict[str, dict[int, Array]]
    presence: dict[str, Array]
    depth_mm: Array
    insertions: dict[int, Array]

    def teaching(self, names: Collection[str], source: "Volume") -> "Volume":
        """This volume with the labels of some structures taken from another."""
        outlines = self.outlines | {name: source.outlines[name] for name in names}
        presence = self.presence | {name: source.presence[name] for name in names}
        return replace(self, outlines=outlines, presence=presence)

    def blank(self) -> "Volume":
        """This volume, teaching nothing but the insertion points."""
        return replace(
            self,
            outlines={name: {} for name in self.outlines},
            presence={name: np.full(len(self.images), np.nan) for name in self.presence},
            depth_mm=np.full_like(self.depth_mm, np.nan),
        )


def volumes_of(case: Case, heart_mm: float | None, own_convention: bool = True) -> list[Volume]:
    """A case's labelled frames.

    One that is drawn by another convention teaches the epicardium and the clear cases of
    extent, but neither the endocardium nor exactly where the ventricle ends.
    """
    study, outer = case.study, case.drawn["epi"] or case.drawn["endo"]
    areas = np.zeros(study.shape[:2])
    for image, outline in outer.items():
        areas[image] = contours.area(outline)
    slice_mm, pixel_mm = _working_spacing(study, areas, heart_mm)
    places = np.arange(study.shape[1])
    base_first = bool(np.cov([z for _, z in outer], [areas[at] for at in outer], ddof=0)[0, 1] <= 0)
    volumes = []
    for frame, images in zip(case.frames, _frames(study, case.frames), strict=True):
        insertions, *each = (
            {z: points for (t, z), points in drawn.items() if t == frame}
            for drawn in (case.insertions, *case.drawn.values())
        )
        outlines = dict(zip(case.drawn, each, strict=True))
        endo, either = outlines["endo"], dict(sorted((outlines["epi"] | outlines["endo"]).items()))
        known = np.array([contours.centroid(outline) for outline in either.values()])
        centers = np.stack([np.interp(places, list(either), axis) for axis in known.T], axis=1)
        presence = {
            name: _presence(held, len(places), own_convention)
            for name, held in (outlines | {"epi": either}).items()
        }
        span = min(endo), max(endo)
        depth_mm = np.abs(places[:, None] - span)[:, :: 1 if base_first else -1] * slice_mm
        if not own_convention:
            outlines["endo"] = {}
        depth_mm[[z not in outlines["endo"] for z in places]] = np.nan
        volumes.append(
            Volume(images, pixel_mm, centers, span, outlines, presence, depth_mm, insertions)
        )
    return volumes


def model_labelled(study: Study, frames: Iterable[int], model: Model) -> dict[int, Volume]:
    """By frame, a model's own contours and extent wherever it is sure of them."""
    try:
        result = segment(study, model=model)
    except NoVentricleError:
        return {}
    epi = result.of("epi")
    _, pixel_mm = _working_spacing(study, epi.area_px * epi.share, model.heart_mm)
    frames = [frame for frame in frames if result.of("endo").share[frame].any()]
    volumes = {}
    for t, images in zip(frames, _frames(study, frames), strict=True):
        outlines, presence = {}, {}
        for name in STRUCTURES:
            found = result.of(name)
            settled = (found.share[t] % 1 == 0) & (found.share_error[t] < SURE_SHARE_ERROR)
            settled &= study.acquisition.has_image[t]
            presence[name] = np.where(settled, found.share[t], np.nan)
            sure = np.flatnonzero((presence[name] == 1) & (found.confidence[t] > SURE_CONFIDENCE))
            outlines[name] = {z: found.points[t, z] for z in sure.tolist()}
        first, last = np.flatnonzero(result.of("endo").share[t])[[0, -1]].tolist()
        unknown = np.full((len(images), 2), np.nan)
        volumes[t] = Volume(
            images, pixel_mm, result.centers[t], (first, last), outlines, presence, unknown, {}
        )
    return volumes


def completed(case: Case, model: Model) -> list[Volume]:
    """A case's frames, model-labelled for what it never outlines, so that this is not unlearned."""
    volumes = volumes_of(case, model.heart_mm)
    if not (lacking := [name for name in model.structures if not case.drawn[name]]):
        return volumes
    found = model_labelled(case.study, case.frames, model)
    return [
        volume.teaching(lacking, found[frame]) if frame in found else volume
        for frame, volume in zip(case.frames, volumes, strict=True)
    ]


def phantom_volumes(count: int, seed: int, heart_mm: float | None) -> list[Volume]:
    """Phantoms of random anatomy, none of which is the sample."""
    volumes = []
    for index in range(count):
        phantom = make_phantom(3, 9 + index % 5, seed=seed + index)
        case = Case(phantom.study, "phantom")
        for name, drawn in case.drawn.items():
            truth = getattr(phantom, name)
            drawn |= {(t, z): truth[t, z] for t, z in np.argwhere(contours.exists(truth)).tolist()}
        ends = np.rint(np.array(phantom.insertions) / (2 * np.pi) * phantom.epi.shape[2])
        case.insertions = {at: phantom.epi[at][ends.astype(int)] for at in case.drawn["endo"]}
        volumes += volumes_of(case, heart_mm)
    return volumes


def _frames(study: Study, frames: list[int]) -> list[Array]:
    """Some frames as (slice, row, col), each scaled to about 1."""
    pixels = np.stack([study.read_slice(z)[frames] for z in range(study.shape[1])], axis=1)
    return [images / np.percentile(images, 99.5).astype(np.float32) for images in pixels]


def _working_spacing(study: Study, epi_px: Array, heart_mm: float | None) -> tuple[float, Array]:
    """The slice distance and pixel size at which (frame, slice) areas make a heart of that size."""
    spacing = np.array(study.spacing or (USUAL_SLICE_MM, USUAL_PIXEL_MM, USUAL_PIXEL_MM))
    if heart_mm:
        spacing *= heart_mm / heart_size_mm(np.sqrt(epi_px * spacing[1:].prod() / np.pi))
    return float(spacing[0]), spacing[1:]


def _presence(held: Collection[int], count: int, exact: bool) -> Array:
    """1 on the slices `held` and 0 beyond them. Unless `exact`, the ends are left untaught."""
    presence, places = np.full(count, np.nan), np.arange(count)
    if held:
        first, last, margin = min(held), max(held), int(not exact)
        presence[(places < first - margin) | (places > last + margin)] = 0
        presence[[z for z in held if first + margin <= z <= last - margin]] = 1
    return presence
