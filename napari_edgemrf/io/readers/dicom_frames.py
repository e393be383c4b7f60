"""Put the images of every slice on one time axis."""

from collections import Counter
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

import numpy as np

from ...arrays import Array
from ...data.acquisition import Timing
from ...errors import FileError
from .dicom_headers import Header
from .dicom_stacks import CINE_FRAMES, SliceCine

MIN_FRAME_SHARE = 0.5
MAX_HOLE_SHARE = 0.2
LONGEST_BEAT_MS = 2500


@dataclass
class Timeline:
    """`images[slice]` maps frame numbers to images; a missing image has no entry."""

    frames: int
    images: list[dict[int, Header]]
    timed: bool
    timing: Timing
    frame_ms: float | None
    beat_ms: float | None
    notes: list[str]


def align_frames(cines: list[SliceCine], path: Path) -> Timeline:
    """Order each slice's images in time, and match phases between slices."""
    timed = all(len({i.trigger_ms for i in cine} - {None}) == len(cine) > 1 for cine in cines)
    cines = [sorted(cine, key=_trigger) if timed else _by_number(cine, path) for cine in cines]
    counts = Counter(map(len, cines))
    frames = max(counts, key=lambda count: (counts[count], count))
    timeline = Timeline(frames, [], timed, "cycle", None, None, [])
    if timed:
        _place_by_time(timeline, cines)
    else:
        _place_by_number(timeline, cines, path)
    if timeline.frames < CINE_FRAMES:
        timeline.timing = "unlinked"

    for index, images in enumerate(timeline.images):
        hole = np.diff([*sorted(images), min(images) + timeline.frames]).max() - 1
        if len(images) < MIN_FRAME_SHARE * timeline.frames or hole > max(
            MAX_HOLE_SHARE * timeline.frames, 1
        ):
            raise FileError(
                path,
                f"has {len(images)} of {timeline.frames} frames in slice {index}, and lacks "
                f"{hole} in a row. A slice may lack half its frames, and a fifth of the beat "
                "in a row. Export the series again.",
            )
    return timeline


def _trigger(image: Header) -> float:
    return image.trigger_ms or 0.0


def _by_number(cine: SliceCine, path: Path) -> SliceCine:
    for key in map(attrgetter, ("phase", "instance", "acquired", "content_time")):
        if len(set(map(key, cine)) - {None}) == len(cine) or len(cine) == 1:
            return sorted(cine, key=key)
    raise FileError(
        path,
        "has neither trigger times nor distinct instance numbers, so the order of the "
        "frames is unknown. Export the series again with its headers.",
    )


def _place_by_number(timeline: Timeline, cines: list[SliceCine], path: Path) -> None:
    frames = timeline.frames
    for index, cine in enumerate(cines):
        steps = np.diff([image.instance for image in cine])
        slots = np.r_[0, np.cumsum(steps) // max(steps.min(initial=10**9), 1)].astype(int)
        if len(cine) == frames:
            slots = np.arange(frames)
        elif slots[-1] != frames - 1 or len(set(slots)) < len(cine):
            raise FileError(
                path,
                f"has {len(cine)} frames in slice {index} where others have {frames}, and "
                "there are no trigger times to match them by. Export it again with its headers.",
            )
        timeline.images.append(dict(zip(slots.tolist(), cine, strict=True)))


def _place_by_time(timeline: Timeline, cines: list[SliceCine]) -> None:
    times = [np.array([_trigger(image) for image in cine]) for cine in cines]
    steps = [_step(np.diff(own)) for own in times]
    ticks = [
        np.r_[0, np.cumsum(np.maximum(np.rint(np.diff(own) / step), 1))].astype(int)
        for own, step in zip(times, steps, strict=True)
    ]
    spans = Counter(int(own[-1]) + 1 for own in ticks)
    if _has_fixed_frame_time(cines, steps, spans):
        _place_at_true_times(timeline, cines, ticks, float(np.mean(steps)))
        return
    frames = timeline.frames = max(spans, key=lambda span: (spans[span], span))
    whole = [index for index, own in enumerate(ticks) if own[-1] + 1 == frames]
    usual_start = np.median([times[index][0] for index in whole])
    usual_ms = frames * np.median([steps[index] for index in whole])
    stated = [beat for index in whole if (beat := _beat_ms(cines[index][0]))]
    coverage = usual_ms / np.median(stated) if stated else 1.0
    gating = cines[0][0].gating

    durations = []
    for index, (cine, own, step) in enumerate(zip(cines, ticks, steps, strict=True)):
        count = int(own[-1]) + 1
        if count != frames:
            # Frames were lost at an end, or the slice divides its beat otherwise:
            # believe whichever gives the likelier beat.
            expected = cine[0].beat_ms * coverage if cine[0].beat_ms else usual_ms
            if count < frames and abs(frames * step - expected) < abs(count * step - expected):
                own = own + np.clip(
                    round((times[index][0] - usual_start) / step), 0, frames - count
                )
                count = frames
            else:
                timeline.notes.append(
                    f"Slice {index} has {count} frames where others have {frames}; "
                    "they are matched by their phase in the beat."
                )
        phases = own * frames / count
        farthest_first = np.argsort(-np.abs(phases - np.rint(phases)), kind="stable")
        timeline.images.append({round(phases[i]) % frames: cine[i] for i in farthest_first})
        durations.append(count * step)

    duration = float(np.mean(durations))
    if not 1 <= duration / frames <= 3000:
        return
    timeline.frame_ms = duration / frames
    if duration <= LONGEST_BEAT_MS and 0.88 < coverage < 1.3 and gating != "REALTIME":
        timeline.beat_ms = duration if coverage > 0.97 else duration / coverage
    else:
        timeline.timing = "open"
        timeline.beat_ms = float(np.mean(stated)) if stated else None


def _beat_ms(image: Header) -> float | None:
    """The beat's length by the header.

    A heart rate is often stale, so it counts only where trigger times do not span the beat.
    """
    if image.beat_ms or not image.heart_rate or image.gating not in ("PROSPECTIVE", "REALTIME"):
        return image.beat_ms
    return 60_000 / image.heart_rate


def _has_fixed_frame_time(cines: list[SliceCine], steps: list[float], spans: Counter[int]) -> bool:
    """Whether slices differ in their number of frames because their beats do."""
    if len(spans) == 1 or np.ptp(steps) > 0.02 * np.mean(steps):
        return False
    return cines[0][0].gating == "PROSPECTIVE" or max(spans.values()) < 0.75 * len(cines)


def _place_at_true_times(
    timeline: Timeline, cines: list[SliceCine], ticks: list[Array], step_ms: float
) -> None:
    """Keep the frames that all slices have, unless one is far shorter than the rest."""
    first = min(_trigger(cine[0]) for cine in cines)
    starts = [round((_trigger(cine[0]) - first) / step_ms) for cine in cines]
    counts = [start + int(own[-1]) + 1 for start, own in zip(starts, ticks, strict=True)]
    frames = timeline.frames = max(min(counts), round(0.8 * float(np.median(counts))))
    for cine, own, start in zip(cines, ticks, starts, strict=True):
        placed = zip((own + start).tolist(), cine, strict=True)
        timeline.images.append({frame: image for frame, image in placed if frame < frames})
    stated = [beat for cine in cines if (beat := _beat_ms(cine[0]))]
    timeline.timing, timeline.frame_ms = "open", step_ms if 1 <= step_ms <= 3000 else None
    timeline.beat_ms = float(np.mean(stated)) if stated else None
    timeline.notes.append(
        f"The slices have {min(counts)} to {max(counts)} frames at one frame time; "
        f"the first {frames} of each are used."
    )


def _step(gaps: Array) -> float:
    """The time between frames, from gaps of which some span missing frames."""
    return float(gaps.sum() / np.maximum(np.rint(gaps / np.quantile(gaps, 0.3)), 1).sum())
