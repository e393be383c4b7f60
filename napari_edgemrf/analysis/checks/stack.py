"""Checks that the slices make up one whole ventricle."""

import numpy as np

from ... import contours
from ...arrays import Array
from ...data.structures import VENTRICLES
from .. import valve
from . import ends
from .subject import Findings, Subject, slices_in_words

VALVE_BEYOND_SLICES = 0.2
# As shares of the widest radius: how far a slice may fall below the mean of its neighbours, and
# lie to one side of them.
DIPS, ASIDE = {"endo": 0.22, "epi": 0.15}, 0.7
BEAT_APART, STILL = 0.22, 0.2


def coverage(subject: Subject) -> Findings:
    """A base or an apex that the stack does not reach."""
    work, ed = subject.work, next(iter(subject.phases.values()))
    if "base_mm" not in work.signs or not len(held := subject.held(ed)):
        return
    edges, es = (0, work.acquisition.shape[1] - 1), subject.indices.es_frame
    short = {
        "base": (held[0], work.edits.valve is None and ends.lacks_base(work, held, ed, es)),
        "apex": (held[-1], ends.lacks_apex(work, held, ed)),
    }
    for name, (last, is_short) in short.items():
        if is_short:
            what = "stack seems" if last in edges else f"contours, which end at slice {last}, seem"
            yield (
                f"The {what} to stop short of the {name}, so the volumes and the mass may be too "
                "small and the ejection fraction wrong."
            )


def valve_in_stack(subject: Subject) -> Findings:
    """A confirmed valve that the stack does not reach."""
    work, known = subject.work, subject.work.acquisition
    if (landmarks := work.edits.valve) is not None:
        first, last = valve.stack_ends(landmarks, known, work.centers)
        beyond = np.fmax(-first, last - known.shape[1]).max()
        if beyond > VALVE_BEYOND_SLICES:
            yield (
                f"The valve lies {beyond:.1f} slices beyond the base of the stack, so the volumes "
                "and the mass are too small."
            )


def holes(subject: Subject) -> Findings:
    """A slice left out inside a ventricle."""
    for name, short in VENTRICLES.items():
        share = subject.work.of(name).share
        before, after = (np.cumsum(each, axis=1) - each for each in (share, share[:, ::-1]))
        lacking = (share == 0) & (before > 0) & (after[:, ::-1] > 0)
        # A thin right ventricle may close up for a frame, and its numbers are from ED and ES alone.
        judged = np.arange(len(share)) if name == "endo" else np.array([*subject.phases.values()])
        frames, slices = np.nonzero(lacking[judged])
        if len(frames):
            where = f"{slices_in_words(set(slices.tolist()))} on {len(set(frames))} frame(s)"
            yield f"The {short} lacks {where}, but goes on beyond."


def taper(subject: Subject) -> Findings:
    """A collapsed or misplaced slice."""
    odd = set()
    for name, deepest in DIPS.items():
        radii = np.sqrt(subject.work.of(name).area_px)
        for frame in subject.phases.values():
            along = radii[frame, held := subject.held(frame)]
            dips = -_off_line(along)
            odd |= set(held[1:-1][dips > deepest * radii.max()].tolist())
    if odd:
        yield f"The ventricle is far smaller in {slices_in_words(odd)} than its neighbours suggest."


def alignment(subject: Subject) -> Findings:
    """A slice from another breath-hold."""
    frame = next(iter(subject.phases.values()))
    epi, held, known = subject.work.of("epi"), subject.held(frame), subject.work.acquisition
    middles = [known.plane(z).to_patient(contours.centroid(epi.outlines[frame, z])) for z in held]
    if len(held) > 2:
        offsets = _off_line(known.plane(0).from_patient(np.array(middles)))
        aside_mm = np.linalg.norm(offsets * known.pixel_mm, axis=1)
        radius_mm = np.sqrt(epi.area_px[frame, held].max() * known.pixel_mm.prod() / np.pi)
        if aside_mm.max() > ASIDE * radius_mm:
            yield (
                f"The ventricle lies far to one side in slice {held[1 + aside_mm.argmax()]}, as "
                "after another depth of breath-hold, so that slice may be misplaced."
            )


def contraction(subject: Subject) -> Findings:
    """A slice that does not beat with the others."""
    if len(subject.phases) < 2:
        return
    ed, es = subject.phases.values()
    held = np.intersect1d(subject.held(ed), subject.held(es))
    areas = subject.work.of("endo").area_px[:, held]
    left = areas[es] / areas[ed]
    odd = set(held[1:-1][left[1:-1] - np.maximum(left[:-2], left[2:]) > BEAT_APART].tolist())
    if "motion" in subject.work.signs:
        held = subject.held(ed)[:-1]  # the apex itself hardly moves
        motion = np.nan_to_num(subject.work.signs["motion"]).max(axis=0)[held]
        odd |= set(held[motion < STILL * np.median(motion)].tolist())
    for z in sorted(odd):
        yield f"Slice {z} does not contract with the slices beside it."


def _off_line(along: Array) -> Array:
    """Each inner slice's value less the mean of its two neighbours'."""
    return np.asarray(along[1:-1] - (along[:-2] + along[2:]) / 2)
