"""From the outlines of all slices to one result: base, apex, confidence and signs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit

from .. import contours
from ..analysis.beat import has_seam
from ..analysis.intervals import area_error_at
from ..analysis.valve import stack_ends
from ..arrays import Array
from ..data.edits import Edits
from ..data.model import Model
from ..data.structures import STRUCTURES, around, crescents, rings
from ..data.study import Study
from ..data.work import Contours, Orientation, Provenance
from ..geometry import polar
from ..geometry.temporal import delayed
from ..result import Result
from . import extent, timing
from .outline import Outline
from .survey import Survey

APICAL_MM = 8.0
MISSING_IMAGE_TRUST, UNCALIBRATED_TRUST = 0.8, 0.5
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
    sizes = contours.area(points["endo"]) * expit(log_odds(outlines, "endo"))
    signs = _signs(outlines, study) | {"scrambling": np.full(study.shape[:2], survey.scrambling)}
    is_cycle = model.networks and study.acquisition.cyclic and not has_seam(signs)
    lags = timing.lags(sizes) if is_cycle else ()
    ahead = [-lag for lag in lags]
    odds = {name: delayed(log_odds(outlines, name), ahead) for name in model.structures}
    beat = _beat(odds["endo"], delayed(points["endo"], ahead), study)
    chances = _chances(odds, model, survey, beat)
    decided = _decisions(edits, chances, beat, lags or (0,) * len(outlines))
    centers = np.stack([outline.centers for outline in outlines], axis=1)
    valve = None
    if (landmarks := edits.valve) is not None:
        valve = stack_ends(landmarks, study.acquisition, centers)
        unaided = extent.extent(chances["endo"], beat, decided["endo"]).share
        sources = _sources(unaided, valve, edits)
    found: dict[str, Contours] = {}
    for name in model.structures:
        is_ring = name in rings(model.structures)
        ends = extent.extent(chances[name], beat, decided[name], valve if is_ring else None)
        share, wrong, error = (delayed(each, lags) for each in (ends.share, ends.wrong, ends.error))
        quality = _quality(outlines, name, study, model, edits)
        if is_ring and valve is not None:
            points[name], quality = _carried(points[name], quality, sources, lags, study)
        share = share * contours.exists(points[name])
        for inner in (each for each in found if STRUCTURES[each].inside == name):
            share = np.maximum(share, found[inner].share)
        confidence = (1 - wrong) * np.where(share > 0, quality, 1)
        found[name] = Contours(points[name], share, confidence, error, area_error_at(quality))

    findings = () if survey.detected else (NOT_DETECTED,)
    orientation = muscle = None
    if model.networks:
        pixels = [np.insert(each.papillary, 1, z, axis=1) for z, each in enumerate(outlines)]
        muscle = np.concatenate(pixels)
        if valve is not None:
            muscle = muscle[delayed(sources, lags)[muscle[:, 0], muscle[:, 1]] == muscle[:, 1]]
        if found["endo"].share.any():
            orientation = _orientation(outlines, found["endo"], survey)
    if orientation and (point := edits.insertion):
        image = point.frame, point.slice
        counts = found["endo"].share[image]
        middle = contours.centroid(points["endo"][image]) if counts else centers[image]
        down, right = (np.array([point.row, point.col]) - middle) * survey.pixel_mm
        orientation = replace(orientation, anterior=float(np.arctan2(down, right)))
    facts = study.acquisition, provenance, edits, orientation, findings
    return Result(found, centers, *facts, muscle, signs, lags, study, model)


def stacked_points(outlines: Sequence[Outline], name: str) -> Array:
    """A structure's (frame, slice, point, 2) outlines; NaN on the slices that were not solved."""
    nothing = np.full((len(outlines[0].centers), polar.RAYS, 2), np.nan)
    return np.stack([outline.points.get(name, nothing) for outline in outlines], axis=1)


def log_odds(outlines: Sequence[Outline], name: str) -> Array:
    """The (frame, slice) log odds of a structure. A model without networks sees it everywhere."""
    certain = np.full(len(outlines[0].centers), np.inf)
    return np.stack([outline.presence.get(name, certain) for outline in outlines], axis=1)


def _beat(odds: Array, endo: Array, study: Study) -> extent.Beat:
    """The contraction, from the slices that the base does not pass through."""
    steady = np.quantile(extent.in_one_run(odds), 0.1, axis=0) ** 2
    return extent.Beat.of(contours.area(endo) @ steady, study.acquisition)


def _chances(
    odds: dict[str, Array], model: Model, survey: Survey, beat: extent.Beat
) -> dict[str, Array]:
    """By structure, (phase, slice) chances.

    Only at the apex can there be muscle and no cavity. A crescent ends there with its ring.
    """
    temperature = model.calibration.temperature
    chances = {
        name: extent.chances(each, beat, temperature.get(name, 1)) for name, each in odds.items()
    }
    if "epi" in chances:
        cavity, places = chances["endo"], np.arange(odds["endo"].shape[1])
        middle = (cavity * places).sum() / max(cavity.sum(), 1e-9)
        apical = places > middle if survey.base_first else places < middle
        chances["epi"] = np.where(apical, np.maximum(cavity, chances["epi"]), cavity)
        for name in crescents(chances):
            ring = chances[str(STRUCTURES[name].beside)]
            chances[name] = np.where(apical, np.minimum(chances[name], ring), chances[name])
    return chances


def _decisions(
    edits: Edits, chances: dict[str, Array], beat: extent.Beat, lags: Sequence[int]
) -> dict[str, dict[tuple[int, int], bool]]:
    """By structure, whether each (frame, slice) counts, wherever the user has said or shown it."""

    def in_step(name: str, frame: int, z: int) -> tuple[str, int, int]:
        return name, (frame - lags[z]) % len(beat.blend), z

    counted = {in_step(*contour): counts for contour, counts in edits.counted().items()}

    def by_structure() -> dict[str, dict[tuple[int, int], bool]]:
        return {name: {k[1:]: v for k, v in counted.items() if k[0] == name} for name in chances}

    if edits.pins or edits.clicks:
        share = {k: extent.extent(chances[k], beat, v).share for k, v in by_structure().items()}
        shown = [in_step(pin.wall, pin.frame, pin.slice) for pin in edits.pins]
        for z in (click.slice for click in edits.clicks):
            frames = [0] if share["endo"][:, z].any() else range(len(beat.blend))
            shown += [in_step("endo", frame, z) for frame in frames]
        # A pin or a click says where a wall is. It decides the extent only where there was none.
        for name, frame, z in shown:
            if (name, frame, z) not in counted and not share[name][frame, z]:
                counted |= {(outer, frame, z): True for outer in around(name)}
    return by_structure()


def _sources(unaided: Array, valve: Array, edits: Edits) -> Array:
    """For each (frame, slice), the slice whose walls it takes.

    The valve may count a part of a slice whose image is mostly atrium. The walls are then carried
    up from the last slice that shows them, unless the user has corrected this one.
    """
    slices, held = np.arange(unaided.shape[1]), unaided > 0
    if np.isnan(valve[1]).all():
        sources = np.maximum(slices, held.argmax(axis=1)[:, None])
    else:
        sources = np.minimum(slices, slices[-1] - held[:, ::-1].argmax(axis=1)[:, None])
    corrected = [pin.slice for pin in edits.pins if pin.wall in rings(STRUCTURES)]
    return np.where(np.isin(slices, corrected), slices, sources)


def _carried(
    points: Array, quality: Array, sources: Array, lags: Sequence[int], study: Study
) -> tuple[Array, Array]:
    """Each image's contour and its quality, from the same moment of the beat in its source."""
    ahead, planes = [-lag for lag in lags], study.acquisition.plane
    taken = np.arange(len(sources))[:, None], sources
    points, quality = delayed(points, ahead)[taken], delayed(quality, ahead)[taken]
    for frame, z in np.argwhere(sources != np.arange(sources.shape[1])):
        places = planes(sources[frame, z]).to_patient(points[frame, z])
        points[frame, z] = planes(z).from_patient(places)
    return delayed(points, lags), delayed(quality, lags)


def _quality(
    outlines: Sequence[Outline], name: str, study: Study, model: Model, edits: Edits
) -> Array:
    """The (frame, slice) chance that each outline is right. The two walls share one."""
    judged = name if name in model.calibration.quality else "endo"
    weights = np.array(model.calibration.quality.get(judged, (0, 0, 0)))
    quality = np.zeros(study.shape[:2])
    for z, outline in enumerate(outlines):
        if judged in outline.evidence:
            quality[:, z] = expit(outline.evidence[judged] @ weights)
    quality *= np.where(study.acquisition.has_image, 1, MISSING_IMAGE_TRUST)
    quality *= 1 if model.networks else UNCALIBRATED_TRUST
    for pin in (pin for pin in edits.pins if pin.wall == name):
        quality[pin.frame, pin.slice] = 1
    return quality


def _signs(outlines: Sequence[Outline], study: Study) -> dict[str, Array]:
    """By name, (frame, slice) signs; NaN where a slice was not solved or an image is missing."""
    names = dict.fromkeys(name for outline in outlines for name in outline.signs)
    signs = {name: np.full(study.shape[:2], np.nan, np.float32) for name in names}
    for z, outline in enumerate(outlines):
        for name, sign in outline.signs.items():
            signs[name][:, z] = np.where(study.acquisition.has_image[:, z], sign, np.nan)
    return signs


def _orientation(outlines: Sequence[Outline], endo: Contours, survey: Survey) -> Orientation:
    depth_mm = np.stack([outline.depth_mm for outline in outlines], axis=1)
    insertions = np.stack([outline.insertions for outline in outlines], axis=1)
    sizes = (endo.share * endo.area_px).sum(axis=1)
    fullest = sizes >= 0.95 * sizes.max()
    # The right ventricle ends before the apex, where the network's bearings mean little.
    weights = endo.share * np.where(depth_mm[..., 1] > APICAL_MM, 1, 0.01)
    anterior, inferior = (weights[..., None] * insertions)[fullest].sum(axis=(0, 1))
    turn = 1 if (inferior * np.conj(anterior)).imag > 0 else -1
    return Orientation(survey.base_first, float(np.angle(anterior)), turn)
