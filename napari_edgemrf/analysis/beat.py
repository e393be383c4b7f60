"""What the frames show of the heartbeat: whether they close it, how often, and its ED and ES."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..data.work import Work
from .volumes import cavity_area_px, volume_of

# The change from the last frame to the first, against the mean of the changes beside it.
SEAM = 1.7
MAX_BEAT_MS = 2500
# The volume's whole travel, against that of beats which only empty and fill.
ROUGH = 1.6
MIN_FRAMES_A_BEAT = 6
# Frames are out of order if both the images and the volumes say so: by `disorder`, and by the
# correlation of each volume with the next.
DISORDERED, STEADY = 0.85, 0.87


@dataclass(frozen=True)
class Beat:
    """The frames' heartbeat.

    Attributes
    ----------
    closed : whether the first frame follows the last, as the second follows the first
    count : how many beats closed frames hold
    smooth : whether the volume changes as a beat does, and not as shuffled frames would
    ed, es : the frames, or None with the reason in `why_not`
    """

    closed: bool
    count: int
    smooth: bool
    ed: int | None
    es: int | None
    why_not: str


def beat_of(work: Work) -> Beat:
    """From the cavity of work whose slices are in step."""
    volumes, areas = volume_of(work, "endo"), cavity_area_px(work) * (work.of("endo").share > 0)
    known, frames = work.acquisition, len(volumes)
    closed = is_closed(work, volumes)
    count, travel = _emptyings(volumes), np.abs(np.diff(volumes)).sum()
    # An open sequence may hold the ends of two more beats.
    most = ROUGH * 2 * (count + (not closed)) * np.ptp(volumes)
    smooth = bool(travel <= most and count * MIN_FRAMES_A_BEAT <= frames)
    smooth &= disorder(work.signs) <= DISORDERED or _steadiness(volumes) >= STEADY
    smooth |= frames < 2 * MIN_FRAMES_A_BEAT or not known.linked
    return Beat(closed, count, smooth, *_phases(work, volumes, areas, closed))


def is_closed(work: Work, volumes: Array) -> bool:
    """`Beat.closed`."""
    return work.acquisition.cyclic and _closes(work, volumes)


def beat_ms(work: Work, beat: Beat) -> float | None:
    """The length of one beat, if the header or the frames give it."""
    known = work.acquisition
    spanned = known.frame_ms and known.frame_ms * known.shape[0]
    # A length that is just that of the frames is no beat's if they do not close.
    is_spanned = spanned and known.beat_ms and abs(spanned / known.beat_ms - 1) < 0.01
    if known.beat_ms and not is_spanned:
        return known.beat_ms
    length = spanned / beat.count if spanned and beat.closed and beat.smooth else None
    return length if length and length < MAX_BEAT_MS else None


def _closes(work: Work, volumes: Array) -> bool:
    """False for a part of a beat that was given as a cycle: it jumps back to its start."""
    jump = abs(volumes[-1] - volumes[0])
    most = max(1.5 * np.abs(np.diff(volumes)).max(), 0.4 * np.ptp(volumes))
    return bool(jump <= most) and not has_seam(work.signs)


def has_seam(signs: Mapping[str, Array]) -> bool:
    """Whether the images jump from the last frame to the first."""
    motion = signs.get("motion", np.zeros((0, 0)))
    motion = motion[:, np.isfinite(motion).all(axis=0)].sum(axis=1)
    # Where every frame is given twice, every other step is none.
    steps = motion[1:][motion[1:] > 0.2 * motion.mean()] if motion.any() else []
    return len(steps) >= 8 and bool(motion[0] > SEAM * (steps[0] + steps[-1]) / 2)


def disorder(signs: Mapping[str, Array]) -> float:
    """The images' change from frame to frame against their swing: 0.5 in a cine, 1.4 shuffled."""
    if "swing" not in signs:
        return 0.0
    return float(np.nansum(signs["motion"]) / max(np.nansum(signs["swing"]), 1e-9))


def _steadiness(volumes: Array) -> float:
    return float(1 - np.mean(np.diff(volumes) ** 2) / max(2 * volumes.var(), 1e-9))


def _emptyings(volumes: Array) -> int:
    """How often a cycle goes from the top third of its range to the bottom third."""
    level = (np.roll(volumes, -volumes.argmax()) - volumes.min()) / max(np.ptp(volumes), 1e-9)
    full = (level > 0.5)[(level > 2 / 3) | (level < 1 / 3)]
    return max(int((full[:-1] & ~full[1:]).sum()), 1)


def _phases(
    work: Work, volumes: Array, areas: Array, closed: bool
) -> tuple[int | None, int | None, str]:
    """The ED and ES frames, or None for both and the reason."""
    acquisition = work.acquisition
    if len(volumes) == 1:
        return None, None, "One frame has no ED, ES or ejection fraction."
    ed, es = int(volumes.argmax()), int(volumes.argmin())
    if not acquisition.linked or len(volumes) == 2:
        return ed, es, ""
    if (not closed or len(volumes) > 60) and not _in_step(areas):
        why = "The slices do not beat in step, so no frame is ED or ES for all of them."
        return None, None, why
    # The images outrank a header that says that they leave a part of the beat out.
    if closed or (len(volumes) > 8 and "motion" in work.signs and _closes(work, volumes)):
        return ed, es, ""
    swing = np.ptp(volumes)
    refills = min(volumes[: es + 1].max(), volumes[es:].max()) - volumes[es] > 0.05 * swing
    # ED is followed by ejection. A sequence may end a little fuller than it began.
    ejects = volumes - np.minimum.accumulate(volumes[::-1])[::-1] > 0.5 * swing
    ed = int(np.where(ejects, volumes, 0).argmax())
    at_rest = volumes[0] - volumes[1] < 0.35 * np.abs(np.diff(volumes)).max()
    began_in_time = ed > 1 or at_rest or acquisition.triggered
    if refills and ejects[ed] and began_in_time and volumes[ed] > volumes.max() - 0.05 * swing:
        return ed, es, ""
    return None, None, "The frames are a part of a beat that misses ED or ES, so neither is given."


def _in_step(areas: Array) -> bool:
    """Whether the slices empty together, which those of a real-time scan do not."""
    swings = areas[:, (areas > 0).all(axis=0)]
    return bool(swings.sum(axis=1).std() >= 0.8 * swings.std(axis=0).sum())
