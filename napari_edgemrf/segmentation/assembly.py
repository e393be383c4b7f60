"""From the outlines of all slices to one result: base, apex, confidence and notes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit

from .. import contours
from ..arrays import Array
from ..data.edits import Edits
from ..data.model import Model
from ..data.structures import STRUCTURES, around, crescents
from ..data.study import Study
from ..data.work import Contours, Orientation, Provenance
from ..geometry import polar
from ..result import Result
from . import extent
from .outline import Outline
from .survey import Survey

APICAL_MM = 8.0
MISSING_IMAGE_TRUST, UNCALIBRATED_TRUST = 0.8, 0.5
NO_EXTENT = (
    "This model does not find the base or the apex, and outlines every slice. "
    "Drop the slices beyond the ventricle before using the volumes."
)
NOT_DETECTED = "No ventricle was recognised at the click, so the contours there may mean nothing."


def assemble(
    outlines: Sequence[Outline],
    study: Study,
    model: Model,
    survey: Survey,
    edits: Edits,
    provenance: Provenance,
) -> Result:
    """Decide which contours count, with the user's decisions as terms."""
    points = {name: stacked_points(outlines, name) for name in model.structures}
    beat = beat_of(outlines, study, points["endo"])
    chances = _chances(outlines, model, survey, beat)
    decided = _decisions(edits, chances, beat)
    found: dict[str, Contours] = {}
    for name in model.structures:
        ends = extent.extent(chances[name], beat, decided[name])
        share = ends.share * contours.exists(points[name])
        for inner in (each for each in found if STRUCTURES[each].inside == name):
            share = np.maximum(share, found[inner].share)
        quality = _quality(outlines, name, study, model, edits)
        confidence = (1 - ends.wrong) * np.where(share > 0, quality, 1)
        found[name] = Contours(points[name], share, confidence, ends.error)

    centers = np.stack([outline.centers for outline in outlines], axis=1)
    findings = [] if survey.detected else [NOT_DETECTED]
    orientation = muscle = None
    if not model.networks:
        findings += [NO_EXTENT] * (len(outlines) > 1 and not _ends_are_decided(found["endo"]))
    else:
        pixels = [np.insert(each.papillary, 1, z, axis=1) for z, each in enumerate(outlines)]
        muscle = np.concatenate(pixels)
        if found["endo"].share.any():
            orientation, notes = _lie(outlines, found["endo"], study, survey)
            findings += notes
    if orientation and (point := edits.insertion):
        image = point.frame, point.slice
        counts = found["endo"].share[image]
        middle = contours.centroid(points["endo"][image]) if counts else centers[image]
        down, right = (np.array([point.row, point.col]) - middle) * survey.pixel_mm
        orientation = replace(orientation, anterior=float(np.arctan2(down, right)))
    facts = study.acquisition, provenance, edits, orientation, tuple(findings)
    return Result(found, centers, *facts, muscle, study, model)


def stacked_points(outlines: Sequence[Outline], name: str) -> Array:
    """A structure's (frame, slice, point, 2) outlines; NaN on the slices that were not solved."""
    nothing = np.full((len(outlines[0].centers), polar.RAYS, 2), np.nan)
    return np.stack([outline.points.get(name, nothing) for outline in outlines], axis=1)


def log_odds(outlines: Sequence[Outline], name: str) -> Array:
    """The (frame, slice) log odds of a structure. A model without networks sees it everywhere."""
    certain = np.full(len(outlines[0].centers), np.inf)
    return np.stack([outline.presence.get(name, certain) for outline in outlines], axis=1)


def beat_of(outlines: Sequence[Outline], study: Study, endo: Array) -> extent.Beat:
    """The contraction, from the slices that the base does not pass through."""
    held = extent.in_one_run(log_odds(outlines, "endo"))
    steady = np.quantile(held, 0.1, axis=0) ** 2
    return extent.Beat.of(contours.area(endo) @ steady, study.acquisition)


def _chances(
    outlines: Sequence[Outline], model: Model, survey: Survey, beat: extent.Beat
) -> dict[str, Array]:
    """By structure, (phase, slice) chances.

    Only at the apex can there be muscle and no cavity. A crescent ends there with its ring.
    """
    temperature = model.calibration.temperature
    chances = {
        name: extent.chances(log_odds(outlines, name), beat, temperature.get(name, 1))
        for name in model.structures
    }
    if "epi" in chances:
        cavity, places = chances["endo"], np.arange(len(outlines))
        middle = (cavity * places).sum() / max(cavity.sum(), 1e-9)
        apical = places > middle if survey.base_first else places < middle
        chances["epi"] = np.where(apical, np.maximum(cavity, chances["epi"]), cavity)
        for name in crescents(chances):
            ring = chances[str(STRUCTURES[name].beside)]
            chances[name] = np.where(apical, np.minimum(chances[name], ring), chances[name])
    return chances


def _decisions(
    edits: Edits, chances: dict[str, Array], beat: extent.Beat
) -> dict[str, dict[tuple[int, int], bool]]:
    """By structure, whether each (frame, slice) counts, wherever the user has said or shown it."""
    counted = edits.counted()

    def by_structure() -> dict[str, dict[tuple[int, int], bool]]:
        return {name: {k[1:]: v for k, v in counted.items() if k[0] == name} for name in chances}

    if edits.pins or edits.clicks:
        share = {k: extent.extent(chances[k], beat, v).share for k, v in by_structure().items()}
        shown = [(pin.wall, pin.frame, pin.slice) for pin in edits.pins]
        for z in (click.slice for click in edits.clicks):
            frames = [0] if share["endo"][:, z].any() else range(len(beat.blend))
            shown += [("endo", frame, z) for frame in frames]
        # A pin or a click says where a wall is. It decides the extent only where there was none.
        for name, frame, z in shown:
            if (name, frame, z) not in counted and not share[name][frame, z]:
                counted |= {(outer, frame, z): True for outer in around(name)}
    return by_structure()


def _quality(
    outlines: Sequence[Outline], name: str, study: Study, model: Model, edits: Edits
) -> Array:
    """The (frame, slice) chance that each outline is right. The two walls share one."""
    judged = name if name in model.calibration.quality else "endo"
    weights = np.array(model.calibration.quality.get(judged, (0, 0, 0)))
    quality = np.zeros(study.shape[:2])
    for z, outline in enumerate(outlines):
        if judged in outline.signs:
            quality[:, z] = expit(outline.signs[judged] @ weights)
    quality *= np.where(study.acquisition.has_image, 1, MISSING_IMAGE_TRUST)
    quality *= 1 if model.networks else UNCALIBRATED_TRUST
    for pin in (pin for pin in edits.pins if pin.wall == name):
        quality[pin.frame, pin.slice] = 1
    return quality


def _ends_are_decided(endo: Contours) -> bool:
    """Whether something is left out of every frame, and not only of a stray image."""
    return bool((endo.share < 1).any(axis=1).mean() > 0.5)


def _lie(
    outlines: Sequence[Outline], endo: Contours, study: Study, survey: Survey
) -> tuple[Orientation, list[str]]:
    """How the heart lies in the stack, and a note for each end that the stack seems to miss."""
    depth_mm = np.stack([outline.depth_mm for outline in outlines], axis=1)
    insertions = np.stack([outline.insertions for outline in outlines], axis=1)
    sizes = (endo.share * endo.area_px).sum(axis=1)
    fullest = sizes >= 0.95 * sizes.max()
    # The right ventricle ends before the apex, where the network's bearings mean little.
    weights = endo.share * np.where(depth_mm[..., 1] > APICAL_MM, 1, 0.01)
    anterior, inferior = (weights[..., None] * insertions)[fullest].sum(axis=(0, 1))
    turn = 1 if (inferior * np.conj(anterior)).imag > 0 else -1
    notes = []
    if len(outlines) > 3:
        slice_mm = study.spacing[0] * survey.pixel_mm[0] / study.spacing[1] if study.spacing else 10
        notes = extent.cut_short(
            depth_mm[fullest], endo.share[fullest], survey.base_first, slice_mm
        )
    return Orientation(survey.base_first, float(np.angle(anterior)), turn), notes
