"""From the outlines of all slices to one result: base, apex, confidence and notes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .. import contours
from ..arrays import Array
from ..data.edits import Edits
from ..data.structures import STRUCTURES
from ..data.study import Study
from ..data.work import Contours, Orientation, Provenance
from ..result import Result
from . import extent
from .outline import Outline
from .survey import Survey

APICAL_MM = 8.0
NO_EXTENT = (
    "This model does not find the base or the apex, and outlines every slice. "
    "Drop the slices beyond the ventricle before using the volumes."
)
NOT_DETECTED = "No ventricle was recognised at the click, so the contours there may mean nothing."


def assemble(
    outlines: Sequence[Outline], study: Study, survey: Survey, edits: Edits, provenance: Provenance
) -> Result:
    """Decide which contours count, and let the user's edits overrule that."""
    walls = np.stack([outline.walls for outline in outlines], axis=2)
    centers, quality, presence, depth_mm, insertions = (
        np.stack([getattr(outline, name) for outline in outlines], axis=1)
        for name in ("centers", "quality", "presence", "depth_mm", "insertions")
    )
    learned = bool(np.isfinite(presence).any())
    chance = _chances(presence, study, survey) if learned else 1.0 * contours.exists(walls)
    coverage = extent.coverage(chance) * contours.exists(walls)
    confidence = np.where(coverage[0] > 0, chance[0] * quality, 1 - chance[0])

    findings = [] if survey.detected else [NOT_DETECTED]
    orientation = None
    if not learned:
        findings += [] if edits.dropped or len(outlines) == 1 else [NO_EXTENT]
    elif coverage[0].any():
        sizes = (coverage[0] * contours.area(walls[0])).sum(axis=1)
        fullest = sizes >= 0.95 * sizes.max()
        # The right ventricle ends before the apex, where the network's bearings mean little.
        weights = coverage[0] * np.where(depth_mm[..., 1] > APICAL_MM, 1, 0.01)
        anterior, inferior = (weights[..., None] * insertions)[fullest].sum(axis=(0, 1))
        turn = 1 if (inferior * np.conj(anterior)).imag > 0 else -1
        orientation = Orientation(survey.base_first, float(np.angle(anterior)), turn)
        if len(outlines) > 3:
            at_ed, slice_mm = (depth_mm[fullest], coverage[0, fullest]), (study.spacing or [10])[0]
            findings += extent.cut_short(*at_ed, survey.base_first, slice_mm)

    for click in edits.clicks if learned else ():
        frames = slice(0, 1) if coverage[0, :, click.slice].any() else slice(None)
        unseen = coverage[0, frames, click.slice] == 0
        coverage[:, frames, click.slice][:, unseen] = 1
        confidence[frames, click.slice][unseen] = 0
    decided = [(list(STRUCTURES).index(k[0]), *k[1:], v) for k, v in edits.counted().items()]
    for wall, frame, z, _ in (each for each in decided if each[-1]):
        coverage[wall, frame, z], confidence[frame, z] = 1, quality[frame, z]
    for pin in edits.pins:
        # A pin corrects a wall's place. It decides the extent only where there was no wall.
        inner = list(STRUCTURES).index(pin.wall)
        if not coverage[inner, pin.frame, pin.slice]:
            coverage[inner:, pin.frame, pin.slice] = 1
        if pin.wall == "endo" and coverage[0, pin.frame, pin.slice] == 1:
            confidence[pin.frame, pin.slice] = 1
    for wall, frame, z, _ in (each for each in decided if not each[-1]):
        coverage[wall, frame, z], confidence[frame, z] = 0, 1
    coverage *= contours.exists(walls)
    walls[coverage == 0] = np.nan

    if orientation and (point := edits.insertion):
        image = point.frame, point.slice
        middle = contours.centroid(walls[0][image]) if coverage[0][image] else centers[image]
        down, right = (np.array([point.row, point.col]) - middle) * survey.pixel_mm
        orientation = replace(orientation, anterior=float(np.arctan2(down, right)))
    return Result(
        contours={
            name: Contours(points, share, confidence)
            for name, points, share in zip(STRUCTURES, walls, coverage, strict=True)
        },
        centers=centers,
        acquisition=study.acquisition,
        provenance=provenance,
        edits=edits,
        orientation=orientation,
        findings=tuple(findings),
        study=study,
    )


def _chances(presence: Array, study: Study, survey: Survey) -> Array:
    """(wall, frame, slice) chances. Only at the apex can there be muscle and no cavity."""
    cavity, muscle = (extent.chances(presence[..., wall], study.acquisition) for wall in (0, 1))
    places = np.arange(cavity.shape[1])
    middle = (cavity * places).sum() / max(cavity.sum(), 1e-9)
    apical = places > middle if survey.base_first else places < middle
    return np.array([cavity, np.where(apical, np.maximum(cavity, muscle), cavity)])
