"""Checks of the images and their timing."""

import numpy as np

from ...data.structures import STRUCTURES
from .subject import Findings, Subject, slices_in_words

FEWEST_PIXELS_ACROSS = 22
# By sign: what is wrong, and the limit for the ventricle as a whole and for any one slice.
POOR_IMAGES = {
    "contrast": ("the blood hardly brighter than the wall", -1, 0.35, 0.2),
    "noise": ("much noise", 1, 0.12, 0.2),
    "sharpness": ("a blurred wall", -1, 0.42, 0.28),
    "unevenness": ("a ghost or a shadow across the wall", 1, 0.48, 0.8),
}


def timing(subject: Subject) -> Findings:
    """Slices out of step, frames out of order, or a part of the beat missing."""
    beat = subject.beat
    if late := [z for z, lag in enumerate(subject.lags) if lag]:
        yield (
            f"The frames of {slices_in_words(late)} start at another moment of the beat than the "
            "others'. The numbers are from the slices brought into step; the labels are as "
            "acquired."
        )
    if not beat.smooth:
        yield "The volume jumps, as if the frames were out of order, so no rates are given."
    elif subject.work.acquisition.cyclic and not beat.closed and beat.ed is not None:
        yield (
            "The last frame does not lead back to the first, so a part of the beat is missing. "
            "If that held ED, the volume there is too small."
        )


def quality(subject: Subject) -> Findings:
    """Noise, blur, shadows and low contrast."""
    signs, frames = subject.work.signs, list(subject.phases.values())
    # The slices at either end cut the wall obliquely, and look poor in any study.
    inner = subject.held(frames[0])[1:-2]
    for name, (fault, direction, overall, single) in POOR_IMAGES.items():
        if name in signs and len(inner):
            values = direction * signs[name][frames[0], inner]
            if np.median(values) > direction * overall:
                yield f"The images show {fault}, which may move the numbers."
            elif len(poor := inner[values > direction * single]):
                where = slices_in_words(poor)
                yield f"The images of {where} show {fault}, which may move the numbers."


def resolution(subject: Subject) -> Findings:
    """Pixels too coarse for the heart."""
    epi, frame = subject.work.of("epi"), next(iter(subject.phases.values()))
    across = 2 * np.sqrt((epi.area_px * (epi.share > 0))[frame].max() / np.pi)
    if 0 < across < FEWEST_PIXELS_ACROSS:
        yield f"The ventricle is only {across:.0f} pixels across, too few to measure its wall well."


def edge(subject: Subject) -> Findings:
    """A wall that the edge of the image cuts."""
    work, frame = subject.work, next(iter(subject.phases.values()))
    for name in work.contours:
        if (margin := work.signs.get(f"{name}_margin")) is not None:
            held = subject.held(frame, name)
            if len(cut := held[margin[frame, held] < 0.5]):
                where = slices_in_words(cut)
                yield f"The edge of the image cuts the {STRUCTURES[name].title} in {where}."
