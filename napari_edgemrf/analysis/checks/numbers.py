"""Checks that the numbers are known, sure and like those of a heart."""

import numpy as np

from ...data.structures import STRUCTURES, VENTRICLES
from .. import intervals
from ..doubts import doubts, overall_confidence
from ..volumes import MIN_SLICES, area_px, slab_thickness, volume_ml, volume_of
from .subject import Findings, Subject

LOW_CONFIDENCE = 0.8
WIDEST_DOUBT = {"ef_percent": 4.0, "rv_ef_percent": 10.0}
LABELS_APART = 3.0
MUSCLE_RATIO = (0.7, 1.4)
LARGEST_ML, EDV_ML_M2 = 700, (20, 350)
LENGTH_TO_WIDTH = {"endo": (0.9, 2.8), "epi": (0.6, 1.8)}


def what_is_known(subject: Subject) -> Findings:
    """What cannot be measured at all."""
    work, indices = subject.work, subject.indices
    if work.papillary == "mass" and work.papillary_pixels is None:
        yield "These contours have no papillary muscles marked, so those count as cavity."
    if work.acquisition.shape[1] < MIN_SLICES:
        yield "Three slices or fewer give areas, but no volumes or ejection fraction."
    elif not work.acquisition.spacing:
        yield "The spacing is unknown, so there are no millilitres or grams."
    unaided = work.orientation is None and work.acquisition.shape[1] >= MIN_SLICES
    if unaided and not any("base or the apex" in note for note in work.findings):
        yield (
            "This model does not find the base or the apex, and outlines every slice. "
            "Leave out the slices beyond the ventricle before using the volumes."
        )
    if None in (indices.ed_frame, indices.es_frame):
        yield subject.beat.why_not


def confidence(subject: Subject) -> Findings:
    """Contours that the model is unsure of."""
    if overall_confidence(subject.work, subject.indices) < LOW_CONFIDENCE:
        yield "The confidence is low."


def ejection(subject: Subject) -> Findings:
    """An ejection fraction that is missing, or unlike life."""
    indices = subject.indices
    if (fraction := indices.ef_percent) is None:
        if None not in (indices.ed_frame, indices.es_frame):
            yield "There is no ejection fraction: ES has no contours, or is larger than ED."
    elif not 5 <= fraction <= 90:
        yield f"An ejection fraction of {fraction:.0f}% is unlikely in life."


def size(subject: Subject) -> Findings:
    """A size or a shape that no heart has."""
    work, indices = subject.work, subject.indices
    if indices.edv_ml is None or indices.ed_frame is None:
        return
    for name, limits in LENGTH_TO_WIDTH.items():
        found, known = work.of(name), work.acquisition
        share = found.share[indices.ed_frame]
        widest_mm2 = (found.area_px[indices.ed_frame] * share).max() * known.pixel_mm.prod()
        length_mm, width_mm = share @ slab_thickness(known), 2 * np.sqrt(widest_mm2 / np.pi)
        if width_mm and (indices.edv_ml > LARGEST_ML or not _within(length_mm / width_mm, limits)):
            yield (
                f"An {STRUCTURES[name].title} {length_mm:.0f} mm long and {width_mm:.0f} mm wide "
                "is unlike a heart's. Check the spacing."
            )
            return
    if indices.edv_ml_m2 and not _within(indices.edv_ml_m2, EDV_ML_M2):
        yield f"An EDV of {indices.edv_ml_m2:.0f} ml/m² is unlikely. Check the spacing and weight."


def muscle(subject: Subject) -> Findings:
    """Muscle that changes its volume."""
    work = subject.work
    if len(subject.phases) == 2 and "epi" in work.contours:
        endo = work.of("endo")
        muscle = volume_of(work, "epi") - volume_ml(endo.area_px, endo.share, work.acquisition)
        at_ed, at_es = muscle[list(subject.phases.values())]
        if at_ed > 0 and not _within(at_es / at_ed, MUSCLE_RATIO):
            yield f"The muscle, which keeps its volume, changes by {at_es / at_ed - 1:+.0%} at ES."


def right_ventricle(subject: Subject) -> Findings:
    """A right ventricle without an ejection fraction."""
    indices = subject.indices
    if "rv" in subject.work.contours and indices.ef_percent and indices.rv_ef_percent is None:
        yield "There is no RV ejection fraction: ED or ES has no contours, or ES is the larger."


def interval(subject: Subject) -> Findings:
    """An ejection fraction that hangs on a doubtful slice."""
    work, indices = subject.work, subject.indices
    own = intervals.doubt(work, indices)
    for name, prefix in intervals.PREFIXES.items():
        fraction = getattr(indices, index := f"{prefix}ef_percent")
        if fraction is None or indices.ed_frame is None or indices.es_frame is None:
            continue
        whole = volume_ml(area_px(work, name), work.of(name).share >= 0.5, work.acquisition)
        labelled = 100 * (1 - whole[indices.es_frame] / max(whole[indices.ed_frame], 1e-9))
        apart = name == "endo" and abs(labelled - fraction) > LABELS_APART
        labels = f" The labels, which hold whole slices, give {labelled:.1f}%." if apart else ""
        if own[index] > WIDEST_DOUBT[index] or (apart and work.edits.valve is None):
            gravest = next((each for each in doubts(work, indices) if each.structure == name), None)
            where = f" {gravest}" if gravest else ""
            yield f"The {VENTRICLES[name]} ejection fraction is in doubt.{labels}{where}"
        elif apart:
            yield f"The valve cuts through a slice, so take the volumes from the table.{labels}"


def _within(value: float, limits: tuple[float, float]) -> bool:
    return bool(limits[0] <= value <= limits[1])
