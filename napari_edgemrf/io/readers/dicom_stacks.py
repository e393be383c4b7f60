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
ROUNDING_MM = 0.2
PARALLEL = np.cos(np.radians(8))
FULL_STACK = 4
CINE_FRAMES = 5
# From base to apex in DICOM's LPS axes: to the left, forward and down.
USUAL_LONG_AXIS = np.array([0.66, -0.56, -0.5])
OTHER_NAMES = re.compile(
    r"flow|venc|molli|sasha|map|perf|tagg|scout|locali[sz]|psir|(?<![a-z])(lge|tag)(?![a-z])", re.I
)

SliceCine = list[Header]
"""The frames of one acquisition of one slice."""


@dataclass
class Stack:
    """Parallel cines, in the order in which they were acquired, and notes on any left out."""

    normal: Array
    cines: list[SliceCine] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def depth(self, cine: SliceCine) -> float:
        """The position of a cine's middle along the normal, in mm."""
        image = cine[0]
        reach_mm = (np.array(image.size) - 1) / 2 * (image.pixel_mm or 0)
        middle = np.add(image.position or (0, 0, 0), reach_mm[::-1] @ _axes(image))
        return float(middle @ self.normal)

    def slices(self) -> list[list[SliceCine]]:
        """The cines at each position, earliest first, in order of position."""
        depths = np.array([self.depth(cine) for cine in self.cines])
        order = np.argsort(depths)
        same_mm = max(SAME_POSITION_MM, 0.25 * (self.first.thickness_mm or 0))
        steps = np.flatnonzero(np.diff(depths[order]) > min(same_mm, 2.5)) + 1
        return [[self.cines[i] for i in sorted(group)] for group in np.split(order, steps)]

    @property
    def first(self) -> Header:
        return self.cines[0][0]

    @property
    def series(self) -> list[int]:
        return sorted({cine[0].series for cine in self.cines})

    @property
    def frames(self) -> int:
        return max(map(len, self.cines))

    @property
    def is_cine(self) -> bool:
        return self.frames >= CINE_FRAMES and self.first.is_anatomy

    def describe(self) -> str:
        """What a user needs to know it by."""
        clock = re.search(r"(\d\d)(\d\d)\d\d(\.\d*)?([+-]\d{4})?$", self.first.acquired)
        time = f", at {clock[1]}:{clock[2]}" if clock else ""
        counts = f"{len(self.slices())} slices, {self.frames} frames"
        return f"{self.first.description or 'no description'}, {counts}{time}"


def choose_stack(headers: list[Header], series: str | None, path: Path) -> Stack:
    """The short-axis cine among `headers`, or the stack that `series` names."""
    if series is not None and "," in series:
        wanted = {number.strip() for number in series.split(",")}
        headers, series = [image for image in headers if str(image.series) in wanted], None
        if not headers:
            raise FileError(path, f"holds none of the series {', '.join(sorted(wanted))}.")
    stacks = _named([stack for group in _parallel(headers) for stack in _separate(group)])
    chosen = stacks
    if series is not None:
        if series in stacks:
            return stacks[series]
        if not (chosen := {k: v for k, v in stacks.items() if series in map(str, v.series)}):
            raise FileError(path, f"has no series {series}. It has {', '.join(stacks)}.")
    for preferred in (
        lambda stack: stack.is_cine,
        lambda stack: len(stack.slices()) >= FULL_STACK,
        lambda stack: abs(stack.normal @ USUAL_LONG_AXIS) > 0.75,
        lambda stack: not stack.first.is_derived,
        lambda stack: not _sounds_other(stack.first),
    ):
        chosen = {name: stack for name, stack in chosen.items() if preferred(stack)} or chosen
    if len(chosen) > 1:
        names = " and ".join(f"series {name}" for name in chosen)
        raise SeveralStacksError(
            path,
            f"holds {len(chosen)} stacks that could be the short-axis cine ({names}). "
            "Choose one with --series",
            {name: f"series {name}: {stack.describe()}" for name, stack in chosen.items()},
        )
    ((name, stack),) = chosen.items()
    is_other = not stack.first.is_anatomy or (_sounds_other(stack.first) and not stack.is_cine)
    if series is None and is_other:
        raise FileError(
            path,
            f"holds no cine: series {name} looks like a scout, flow, mapping or "
            f"enhancement scan. To open it all the same, give --series {name}.",
        )
    for other in stacks.values() if series is None else ():
        _take_from(other, stack)
    return stack


def long_axis_cines(headers: list[Header], stack: Stack) -> dict[str, SliceCine]:
    """By name, the exam's cines that lie across a stack. Of repeats, it is the last."""
    ours = stack.first
    facing = {image.orientation: image for image in headers}
    across = {
        orientation
        for orientation, image in facing.items()
        if ours.plane and image.plane and image.plane.lies_across(ours.plane)
    }
    images = [
        image
        for image in headers
        if image.orientation in across and image.exam == ours.exam
        if image.is_derived <= ours.is_derived and not _sounds_other(image)
    ]
    groups = [group for group in _parallel(images) if group.is_cine]
    each = [Stack(group.normal, repeats[-1:]) for group in groups for repeats in group.slices()]
    return {name: single.cines[0] for name, single in _named(each).items()}


def _take_from(other: Stack, stack: Stack) -> None:
    """Add the cines of a few other slices that carry a stack on, and note the parallel rest."""
    ours, theirs = stack.first, other.first
    is_alike = other.is_cine and theirs.exam == ours.exam and theirs.is_derived <= ours.is_derived
    if other is stack or not is_alike or abs(other.normal @ stack.normal) < PARALLEL:
        return
    left_out = set()
    for cine in other.cines:
        nearest_mm = min(abs(stack.depth(cine) - stack.depth(own)) for own in stack.cines)
        if len(other.slices()) < FULL_STACK and nearest_mm > 0.6 * (ours.thickness_mm or 8):
            stack.cines.append(cine)
        else:
            left_out.add(cine[0].series)
    if left_out:
        numbers = ", ".join(map(str, sorted(left_out)))
        stack.notes.append(f"A cine parallel to the stack, in series {numbers}, was left out.")


def _sounds_other(image: Header) -> bool:
    return bool(OTHER_NAMES.search(image.description))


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
    """Cines grouped by exam, kind and the direction that they face."""
    series: dict[object, list[Header]] = defaultdict(list)
    for image in headers:
        series[image.series_key, image.series, image.is_anatomy, image.is_derived].append(image)
    places = (place for images in series.values() for place in _by_place(images))
    cines = [cine for images in places for cine in _split_repeats(images)]
    timed = all(cine[0].acquired for cine in cines)
    cines.sort(key=lambda s: (timed and min(i.acquired for i in s), s[0].series, s[0].instance))

    groups: dict[object, list[Stack]] = defaultdict(list)
    for cine in cines:
        first = cine[0]
        kind = first.is_anatomy, first.is_derived, _sounds_other(first), len(cine) >= CINE_FRAMES
        # Images with no place in the patient cannot be brought onto one grid.
        alike = groups[first.exam, kind, first.plane is None and (first.size, first.pixel_mm)]
        normal = normal_of(first)
        stack = next((stack for stack in alike if abs(stack.normal @ normal) > PARALLEL), None)
        if stack is None:
            alike.append(stack := Stack(normal))
        stack.cines.append(cine)
    return [stack for alike in groups.values() for stack in alike]


def _by_place(images: list[Header]) -> list[list[Header]]:
    """The images of one series that lie in each place."""
    places: list[list[Header]] = []
    known = np.zeros((0, 9))
    for image in images:
        # Over a field of view, a direction's rounding moves a pixel a hundred times as far.
        place = np.r_[image.position or (0, 0, 0), 100 * _axes(image).ravel()]
        if len(same := np.flatnonzero(np.abs(known - place).max(axis=1) < ROUNDING_MM)):
            places[same[0]].append(image)
        else:
            places.append([image])
            known = np.vstack([known, place])
    return places


def same_grid(first: Header, second: Header) -> bool:
    """Whether two images have one matrix, pixel size and orientation."""
    ours, theirs = first.plane, second.plane
    return first.size == second.size and not (ours and theirs and not ours.shares_axes(theirs))


def usual_image(cines: list[SliceCine]) -> Header:
    """An image on the grid that most cines have; of several such grids, the finest."""
    grids: list[list[Header]] = []
    for image, *_ in cines:
        if not (alike := next((grid for grid in grids if same_grid(grid[0], image)), [])):
            grids.append(alike)
        alike.append(image)
    return max(grids, key=lambda grid: (len(grid), -sum(grid[0].pixel_mm or ())))[0]


def normal_of(image: Header) -> Array:
    """The unit vector across an image, in DICOM's axes."""
    normal = np.cross(*_axes(image))
    return np.asarray(normal / np.linalg.norm(normal))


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
        by_series[cine[0].series_key].cines.append(cine)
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
    return [Stack(normal_of(usual_image(each.cines)), each.cines) for each in separated]
