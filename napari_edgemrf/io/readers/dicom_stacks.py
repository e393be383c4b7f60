"""From the images of a whole exam to the one stack of parallel cine slices that is meant."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ...arrays import Array
from ...errors import FileError, SeveralStacksError
from .dicom_headers import Header

SAME_POSITION_MM = 1.0
SAME_DIRECTION = 0.02
FULL_STACK = 4
CINE_FRAMES = 5
# From base to apex in DICOM's LPS axes: to the left, forward and down.
USUAL_LONG_AXIS = np.array([0.66, -0.56, -0.5])
OTHER_KINDS = {"P", "PHASE", "VELOCITY", "PHASE MAP", "FLOW_ENCODED", "T1 MAP", "T2 MAP", "IR"}
OTHER_NAMES = re.compile(
    r"flow|venc|molli|sasha|map|perf|tagg|scout|locali[sz]|psir|(?<![a-z])(lge|tag)(?![a-z])", re.I
)

SliceCine = list[Header]
"""The frames of one acquisition of one slice."""


@dataclass
class Stack:
    """Parallel cines, in the order in which they were acquired."""

    normal: Array
    cines: list[SliceCine] = field(default_factory=list)

    def depth(self, cine: SliceCine) -> float:
        """A cine's position along the normal, in mm."""
        return float(np.dot(cine[0].position or (0, 0, 0), self.normal))

    def slices(self) -> list[list[SliceCine]]:
        """The cines at each position, earliest first, in order of position."""
        depths = np.array([self.depth(cine) for cine in self.cines])
        order = np.argsort(depths)
        steps = np.flatnonzero(np.diff(depths[order]) > SAME_POSITION_MM) + 1
        return [[self.cines[i] for i in sorted(group)] for group in np.split(order, steps)]

    @property
    def series(self) -> list[int]:
        return sorted({cine[0].series for cine in self.cines})

    @property
    def frames(self) -> int:
        return max(map(len, self.cines))

    @property
    def is_cine(self) -> bool:
        return self.frames >= CINE_FRAMES and not _is_other(self.cines[0][0])


def choose_stack(headers: list[Header], series: str | None, path: Path) -> Stack:
    """The short-axis cine among `headers`, or the stack that `series` names."""
    if series is not None and "," in series:
        wanted = {number.strip() for number in series.split(",")}
        headers, series = [image for image in headers if str(image.series) in wanted], None
        if not headers:
            raise FileError(path, f"holds none of the series {', '.join(sorted(wanted))}.")
    stacks = _named([stack for group in _parallel(headers) for stack in _separate(group)])
    if series is not None:
        if series in stacks:
            return stacks[series]
        holding = {k: v for k, v in stacks.items() if series in map(str, v.series)}
        if not holding:
            raise FileError(path, f"has no series {series}. It has {', '.join(stacks)}.")
        stacks = holding
    for preferred in (
        lambda stack: stack.is_cine,
        lambda stack: len(stack.slices()) >= FULL_STACK,
        lambda stack: abs(stack.normal @ USUAL_LONG_AXIS) > 0.75,
    ):
        stacks = {name: stack for name, stack in stacks.items() if preferred(stack)} or stacks
    if len(stacks) > 1:
        choices = {
            name: f"series {name}: {len(stack.slices())} slices, {stack.frames} frames, "
            f"{stack.cines[0][0].description or 'no description'}"
            for name, stack in stacks.items()
        }
        names = " and ".join(f"series {name}" for name in stacks)
        raise SeveralStacksError(
            path,
            f"holds {len(stacks)} stacks that could be the short-axis cine ({names}). "
            "Choose one with --series.",
            choices,
        )
    ((name, stack),) = stacks.items()
    if series is None and _is_other(stack.cines[0][0]):
        raise FileError(
            path,
            f"holds no cine: series {name} looks like a scout, flow, mapping or "
            f"enhancement scan. To open it all the same, give --series {name}.",
        )
    return stack


def _is_other(image: Header) -> bool:
    return bool(image.kind & OTHER_KINDS or OTHER_NAMES.search(image.description))


def _named(stacks: list[Stack]) -> dict[str, Stack]:
    """Stacks by their lowest series number, with .2, .3 ... where that is shared."""
    named: dict[str, Stack] = {}
    for stack in stacks:
        name, copy = str(stack.series[0]), 1
        while name in named:
            copy += 1
            name = f"{stack.series[0]}.{copy}"
        named[name] = stack
    return named


def _parallel(headers: list[Header]) -> list[Stack]:
    """Cines grouped by exam, kind, image size and orientation."""
    places: dict[object, list[Header]] = defaultdict(list)
    for image in headers:
        position = image.position and tuple(round(mm, 1) for mm in image.position)
        facing = image.orientation and tuple(round(cosine, 2) for cosine in image.orientation)
        places[image.series_uid, image.series, _is_other(image), position, facing].append(image)
    cines = [cine for images in places.values() for cine in _split_repeats(images)]
    timed = all(cine[0].acquired for cine in cines)
    cines.sort(key=lambda s: (timed and min(i.acquired for i in s), s[0].series, s[0].instance))

    groups: dict[object, list[Stack]] = defaultdict(list)
    for cine in cines:
        first = cine[0]
        pixel = first.pixel_mm and tuple(round(mm, 2) for mm in first.pixel_mm)
        alike = groups[first.exam, first.size, pixel, _is_other(first), len(cine) >= CINE_FRAMES]
        axes = _axes(first)
        for stack in alike:
            if np.abs(_axes(stack.cines[0][0]) - axes).max() < SAME_DIRECTION:
                break
        else:
            normal = np.cross(*axes)
            alike.append(stack := Stack(normal / np.linalg.norm(normal)))
        stack.cines.append(cine)
    return [stack for alike in groups.values() for stack in alike]


def _axes(image: Header) -> Array:
    return np.reshape(image.orientation or (1, 0, 0, 0, 1, 0), (2, 3))


def _split_repeats(images: list[Header]) -> list[SliceCine]:
    """Tell apart two acquisitions of one slice that share a series."""
    for key in (lambda i: i.acquisition, lambda i: i.acquired, lambda i: i.uid):
        groups: dict[object, SliceCine] = defaultdict(list)
        for image in images:
            groups[key(image)].append(image)
        spans = [[image.trigger_ms or 0 for image in group] for group in groups.values()]
        if (
            len(groups) > 1
            and min(map(len, spans)) >= CINE_FRAMES
            and max(map(min, spans)) <= min(map(max, spans))
        ):
            return list(groups.values())
    # Failing that, the clock starts again, or every trigger time occurs again.
    images = sorted(images, key=lambda image: image.instance)
    times = np.array([image.trigger_ms or 0 for image in images])
    runs = np.split(np.arange(len(images)), np.flatnonzero(np.diff(times) < 0) + 1)
    if (
        len(runs) in (2, 3)
        and min(map(len, runs)) >= CINE_FRAMES
        and max(times[run[0]] for run in runs) < 0.2 * min(times[run[-1]] for run in runs)
        and np.ptp([times[run[0]] for run in runs]) < 0.25 * np.median(np.diff(times[runs[0]]))
    ):
        return [[images[i] for i in run] for run in runs]
    if len(set(times)) >= CINE_FRAMES:
        return [list({image.trigger_ms: image for image in images}.values())]
    return [images]


def _separate(group: Stack) -> list[Stack]:
    """Split parallel cines where the heart was covered twice, rather than a slice repeated."""
    by_series: dict[str, Stack] = defaultdict(lambda: Stack(group.normal))
    for cine in group.cines:
        by_series[cine[0].series_uid].cines.append(cine)
    stacks = [Stack(group.normal)]
    for series in by_series.values():
        old, new = ([group.depth(cine) for cine in s.cines] for s in (stacks[-1], series))
        if min(len(old), len(new)) >= FULL_STACK:
            overlap = min(max(old), max(new)) - max(min(old), min(new))
            if overlap > 0.5 * min(np.ptp(old), np.ptp(new)):
                stacks.append(Stack(group.normal))
        stacks[-1].cines += series.cines

    separated = []
    for stack in stacks:
        slices = stack.slices()
        while sum(len(cines) > 1 for cines in slices) > max(2, len(slices) / 2):
            separated.append(Stack(group.normal, [cines[0] for cines in slices]))
            slices = [cines[1:] for cines in slices if len(cines) > 1]
        separated.append(Stack(group.normal, [cine for cines in slices for cine in cines]))
    return separated
