"""The one table of checks. A study is "ok" only if none of them, and no reader, has a note.

Each limit lies outside what the training studies show; `benchmarks/damage.py` measures them.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .. import contours
from ..arrays import Array
from ..data.structures import STRUCTURES, VENTRICLES
from ..data.work import Work
from . import ends, intervals, valve
from .beat import Beat, disorder
from .doubts import doubts, overall_confidence
from .indices import Indices
from .volumes import MIN_SLICES, area_px, slab_thickness, volume_ml, volume_of

SCRAMBLED, SCRAMBLED_DISORDER = 0.85, 1.1
LOW_CONFIDENCE = 0.8
WIDEST_DOUBT = {"ef_percent": 4.0, "rv_ef_percent": 10.0}
LABELS_APART = 3.0
VALVE_BEYOND_SLICES = 0.2
# As shares of the widest radius: how far a slice may fall below the mean of its neighbours, and
# lie to one side of them.
DIPS, ASIDE = {"endo": 0.22, "epi": 0.15}, 0.7
SMALLEST_HOLE = {"endo": 0, "rv": 0.03}
FEWEST_PIXELS_ACROSS = 22
BEAT_APART, STILL = 0.22, 0.2
MUSCLE_RATIO = (0.7, 1.4)
LARGEST_ML, EDV_ML_M2 = 700, (20, 350)
LENGTH_TO_WIDTH = {"endo": (0.9, 2.8), "epi": (0.6, 1.8)}
# By sign: what is wrong, and the limit for the ventricle as a whole and for any one slice.
POOR_IMAGES = {
    "contrast": ("the blood hardly brighter than the wall", -1, 0.35, 0.2),
    "noise": ("much noise", 1, 0.12, 0.2),
    "sharpness": ("a blurred wall", -1, 0.42, 0.28),
    "unevenness": ("a ghost or a shadow across the wall", 1, 0.48, 0.8),
}


@dataclass(frozen=True)
class Subject:
    """What the checks look at: work that is in step, its numbers, and the lags that it had."""

    work: Work
    indices: Indices
    beat: Beat
    lags: Sequence[int]

    @cached_property
    def phases(self) -> dict[str, int]:
        """By name, the frames that the numbers come from."""
        named = {"ED": self.indices.ed_frame, "ES": self.indices.es_frame}
        return {name: t for name, t in named.items() if t is not None} or {"frame 0": 0}

    def held(self, frame: int, name: str = "endo") -> Array:
        """The slices that count for half or more, from base to apex."""
        held, lie = np.flatnonzero(self.work.of(name).share[frame] >= 0.5), self.work.orientation
        return held if lie is None or lie.base_first else held[::-1]


Findings = Iterator[str]


def status(notes: Sequence[str]) -> str:
    """Either "ok", or "check" if a reader must look before the numbers are used."""
    return "check" if notes else "ok"


def is_scrambled(work: Work) -> bool:
    """Whether the frames differ about as much as the slices do, even from one to the next."""
    alike = np.max(work.signs.get("scrambling", 0)) > SCRAMBLED
    return bool(alike and disorder(work.signs) > SCRAMBLED_DISORDER)


def run(subject: Subject) -> list[str]:
    """What the checks find, in plain words."""
    if is_scrambled(subject.work):
        return [
            "The frames differ from one another as much as the slices do, so frames and "
            "slices seem to be swapped or shuffled. No numbers are given."
        ]
    if not subject.work.of("endo").share.any():
        return ["There are no contours to measure."]
    is_stack = subject.work.acquisition.shape[1] >= MIN_SLICES
    return [found for check in (*CHECKS, *STACK_CHECKS * is_stack) for found in check(subject)]


def _what_is_known(subject: Subject) -> Findings:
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


def _timing(subject: Subject) -> Findings:
    beat = subject.beat
    if late := [z for z, lag in enumerate(subject.lags) if lag]:
        yield (
            f"The frames of {_slices(late)} start at another moment of the beat than the others'. "
            "The numbers are from the slices brought into step; the labels are as acquired."
        )
    if not beat.smooth:
        yield "The volume jumps, as if the frames were out of order, so no rates are given."
    elif subject.work.acquisition.cyclic and not beat.closed and beat.ed is not None:
        yield (
            "The last frame does not lead back to the first, so a part of the beat is missing. "
            "If that held ED, the volume there is too small."
        )


def _images(subject: Subject) -> Findings:
    signs, frames = subject.work.signs, list(subject.phases.values())
    # The slices at either end cut the wall obliquely, and look poor in any study.
    inner = subject.held(frames[0])[1:-2]
    for name, (fault, direction, overall, single) in POOR_IMAGES.items():
        if name in signs and len(inner):
            values = direction * signs[name][frames[0], inner]
            if np.median(values) > direction * overall:
                yield f"The images show {fault}, which may move the numbers."
            elif len(poor := inner[values > direction * single]):
                yield f"The images of {_slices(poor)} show {fault}, which may move the numbers."


def _resolution(subject: Subject) -> Findings:
    epi, frame = subject.work.of("epi"), next(iter(subject.phases.values()))
    across = 2 * np.sqrt((epi.area_px * (epi.share > 0))[frame].max() / np.pi)
    if 0 < across < FEWEST_PIXELS_ACROSS:
        yield f"The ventricle is only {across:.0f} pixels across, too few to measure its wall well."


def _edge(subject: Subject) -> Findings:
    work, frame = subject.work, next(iter(subject.phases.values()))
    for name in work.contours:
        if (margin := work.signs.get(f"{name}_margin")) is not None:
            held = subject.held(frame, name)
            if len(cut := held[margin[frame, held] < 0.5]):
                yield f"The edge of the image cuts the {STRUCTURES[name].title} in {_slices(cut)}."


def _confidence(subject: Subject) -> Findings:
    if overall_confidence(subject.work, subject.indices) < LOW_CONFIDENCE:
        yield "The confidence is low."


def _ejection(subject: Subject) -> Findings:
    indices = subject.indices
    if (fraction := indices.ef_percent) is None:
        if None not in (indices.ed_frame, indices.es_frame):
            yield "There is no ejection fraction: ES has no contours, or is larger than ED."
    elif not 5 <= fraction <= 90:
        yield f"An ejection fraction of {fraction:.0f}% is unlikely in life."


def _ends(subject: Subject) -> Findings:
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


def _valve(subject: Subject) -> Findings:
    work, known = subject.work, subject.work.acquisition
    if (landmarks := work.edits.valve) is not None:
        first, last = valve.stack_ends(landmarks, known, work.centers)
        beyond = np.fmax(-first, last - known.shape[1]).max()
        if beyond > VALVE_BEYOND_SLICES:
            yield (
                f"The valve lies {beyond:.1f} slices beyond the base of the stack, so the volumes "
                "and the mass are too small."
            )


def _holes(subject: Subject) -> Findings:
    for name, short in VENTRICLES.items():
        share = subject.work.of(name).share
        before, after = (np.cumsum(each, axis=1) - each for each in (share, share[:, ::-1]))
        # A sliver of right ventricle by the apex may come and go.
        worth = intervals.slice_ml(subject.work, name)
        matters = worth >= SMALLEST_HOLE[name] * volume_of(subject.work, name)[:, None]
        frames, slices = np.nonzero((share == 0) & (before > 0) & (after[:, ::-1] > 0) & matters)
        if len(frames):
            where = f"{_slices(set(slices.tolist()))} on {len(set(frames))} frame(s)"
            yield f"The {short} lacks {where}, but goes on beyond."


def _taper(subject: Subject) -> Findings:
    odd = set()
    for name, deepest in DIPS.items():
        radii = np.sqrt(subject.work.of(name).area_px)
        for frame in subject.phases.values():
            along = radii[frame, held := subject.held(frame)]
            dips = -_off_line(along)
            odd |= set(held[1:-1][dips > deepest * radii.max()].tolist())
    if odd:
        yield f"The ventricle is far smaller in {_slices(odd)} than its neighbours suggest."


def _in_line(subject: Subject) -> Findings:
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


def _beating_together(subject: Subject) -> Findings:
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


def _size(subject: Subject) -> Findings:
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


def _muscle(subject: Subject) -> Findings:
    work = subject.work
    if len(subject.phases) == 2 and "epi" in work.contours:
        endo = work.of("endo")
        muscle = volume_of(work, "epi") - volume_ml(endo.area_px, endo.share, work.acquisition)
        at_ed, at_es = muscle[list(subject.phases.values())]
        if at_ed > 0 and not _within(at_es / at_ed, MUSCLE_RATIO):
            yield f"The muscle, which keeps its volume, changes by {at_es / at_ed - 1:+.0%} at ES."


def _right_ventricle(subject: Subject) -> Findings:
    indices = subject.indices
    if "rv" in subject.work.contours and indices.ef_percent and indices.rv_ef_percent is None:
        yield "There is no RV ejection fraction: ED or ES has no contours, or ES is the larger."


def _interval(subject: Subject) -> Findings:
    work, indices = subject.work, subject.indices
    own = intervals.doubt(work, indices)
    for name, prefix in intervals.PREFIXES.items():
        fraction = getattr(indices, index := f"{prefix}ef_percent")
        if fraction is None or indices.ed_frame is None or indices.es_frame is None:
            continue
        whole = volume_ml(area_px(work, name), work.of(name).share >= 0.5, work.acquisition)
        labelled = 100 * (1 - whole[indices.es_frame] / max(whole[indices.ed_frame], 1e-9))
        apart = name == "endo" and abs(labelled - fraction) > LABELS_APART
        labels = f" The labels, which hold whole slices, give {labelled:.1f}%." * int(apart)
        if own[index] > WIDEST_DOUBT[index] or (apart and work.edits.valve is None):
            gravest = next((each for each in doubts(work, indices) if each.structure == name), None)
            where = f" {gravest}" if gravest else ""
            yield f"The {VENTRICLES[name]} ejection fraction is in doubt.{labels}{where}"
        elif apart:
            yield f"The valve cuts through a slice, so take the volumes from the table.{labels}"


def _off_line(along: Array) -> Array:
    """Each inner slice's value less the mean of its two neighbours'."""
    return np.asarray(along[1:-1] - (along[:-2] + along[2:]) / 2)


def _within(value: float, limits: tuple[float, float]) -> bool:
    return bool(limits[0] <= value <= limits[1])


def _slices(indices: Iterable[int]) -> str:
    *others, last = sorted(indices)
    return f"slices {', '.join(map(str, others))} and {last}" if others else f"slice {last}"


Check = Callable[[Subject], Findings]
CHECKS: tuple[Check, ...] = (_what_is_known, _timing, _images, _edge, _confidence)
STACK_CHECKS: tuple[Check, ...] = (
    _resolution,
    _ends,
    _valve,
    _ejection,
    _holes,
    _taper,
    _in_line,
    _beating_together,
    _size,
    _muscle,
    _right_ventricle,
    _interval,
)
"""Those that need the four slices that volumes do."""
