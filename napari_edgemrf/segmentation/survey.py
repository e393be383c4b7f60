"""Where the ventricle is. Centres and radii alternate here, and after that the centres stand."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from .. import contours
from ..arrays import Array
from ..data.acquisition import Acquisition
from ..data.edits import Point
from ..data.model import Model
from ..errors import EdgeMRFError, NoVentricleError
from ..features import learned
from ..geometry import polar, temporal
from ..mrf import solve
from . import centers, extent
from .costs import Costs
from .parallel import Steps

FRAMES_PER_KEY = 6
ALTERNATIONS = 3
SETTLED = 0.15
SMALL_CAVITY_MM = 10.0
USUAL_FIELD_MM = 350.0
USUAL_PIXEL_MM = 1.4
MIN_DETECTION = 0.2
NO_VENTRICLE = (
    "no ventricle found: the images do not look like a left ventricle in short axis. "
    "If they are, check the spacing, or click inside the cavity (center= or --center)."
)

ReadSlice = Callable[[int], Array]


@dataclass(frozen=True)
class Survey:
    """A first look at a study.

    Attributes
    ----------
    centers : (frame, slice, 2)
    pixel_mm : the size of a pixel, guessed if the study does not say
    presence : (frame, slice, wall) log odds of each wall, from a few frames
    base_first, mirrored : how to turn the study so that the network always sees it one way round.
        Flipping a study or reversing its slices then changes nothing.
    detected : whether the networks recognised a ventricle
    """

    centers: Array
    pixel_mm: Array
    presence: Array
    base_first: bool = True
    mirrored: bool = False
    detected: bool = True

    @cached_property
    def candidates(self) -> Array:
        """(slice,), false for slices so clearly beyond the ventricle that they need no solving."""
        chance = extent.in_one_run(self.presence.max(axis=2))
        return np.asarray(chance.max(axis=0) > 0.01)


def neighbourhood(read: ReadSlice, z: int, count: int, base_first: bool) -> list[Array | None]:
    """A slice, then its neighbours towards the base and the apex."""
    step = 1 if base_first else -1
    return [read(other) if 0 <= other < count else None for other in (z, z - step, z + step)]


def survey(
    read: ReadSlice, acquisition: Acquisition, model: Model, clicks: Sequence[Point], steps: Steps
) -> Survey:
    """Find the centres, from the clicks if there are any."""
    points = {click.slice: np.array([click.row, click.col]) for click in clicks}
    if model.networks:
        return _by_networks(read, acquisition, model, points, steps)
    if not points:
        raise EdgeMRFError(
            f"The {model.name} model needs a click inside the cavity on frame 0: "
            "give center=(slice, row, col) or --center."
        )
    return _by_tracking(read, acquisition, model, points, steps)


def _by_tracking(
    read: ReadSlice, acquisition: Acquisition, model: Model, clicks: dict[int, Array], steps: Steps
) -> Survey:
    frames, slices = acquisition.shape[:2]
    pixel_mm = np.array(acquisition.spacing[1:] if acquisition.spacing else [USUAL_PIXEL_MM] * 2)
    first_frames = np.array(steps.map(lambda z: read(z)[0].copy(), range(slices)))
    if not np.ptp(first_frames):
        raise NoVentricleError("no ventricle found: the images are blank.")
    starts = centers.carry(first_frames, clicks, pixel_mm)

    def settle(z: int) -> Array:
        images = read(z)
        track = centers.track(images, starts[z], pixel_mm, acquisition.cyclic)
        for _ in range(ALTERNATIONS):
            costs = Costs(model, [images], track, pixel_mm, acquisition.has_image[:, z])
            energy = costs.energy(model.theta, acquisition.linked, acquisition.cyclic)
            endo = polar.to_contours(solve(energy, max_sweeps=4).fine[:, 0], track, pixel_mm)
            track = track + _calmed(contours.centroid(endo) - track, acquisition)
        return track

    tracks = np.stack(steps.map(settle, range(slices)), axis=1)
    return Survey(tracks, pixel_mm, np.full((frames, slices, 2), np.inf))


def _by_networks(
    read: ReadSlice, acquisition: Acquisition, model: Model, clicks: dict[int, Array], steps: Steps
) -> Survey:
    frames, slices, *shape = acquisition.shape
    keys = _key_frames(read, acquisition)
    locator = model.networks["locator"]
    if acquisition.spacing:
        pixel_mm = np.array(acquisition.spacing[1:])
    else:
        middle = np.array([read(z)[0] for z in range(slices // 4, slices - slices // 4)])
        pixel_mm = _likeliest_pixel(locator, middle)

    def locate(z: int) -> tuple[Array, Array, bool]:
        images = read(z)[keys]
        return images, *learned.center_heat(locator, images, pixel_mm)

    images, heats, mirrorings = zip(*steps.map(locate, range(slices)), strict=True)
    heat, origin = np.array(heats), (np.array(shape) - 1) / 2
    clicks_mm = {z: (point - origin) * pixel_mm for z, point in clicks.items()}
    guesses = origin + centers.follow_heat(heat, learned.HEAT_MM, clicks_mm) / pixel_mm

    def settle(z: int) -> tuple[Array, learned.Prediction]:
        views = neighbourhood(images.__getitem__, z, slices, True)
        return _alternate(model, views, guesses[z], pixel_mm, mirrorings[z])

    settled, predictions = zip(*steps.map(settle, range(slices)), strict=True)
    presence, depth_mm, insertions = (
        np.stack([getattr(prediction, name) for prediction in predictions], axis=1)
        for name in ("presence", "depth_mm", "insertions")
    )
    weights = extent.in_one_run(presence[..., 0])
    detected = detection_score(predictions, weights, heat) >= MIN_DETECTION
    if not detected and not (clicks and np.ptp(images)):
        raise NoVentricleError(NO_VENTRICLE)
    tracks, presence = (
        temporal.interpolated(values, keys, frames, acquisition.cyclic)
        for values in (np.stack(settled, axis=1), presence)
    )
    anterior, inferior = (weights[..., None] * insertions).sum(axis=(0, 1))
    return Survey(
        _calmed(tracks, acquisition),
        pixel_mm,
        presence,
        base_first=extent.starts_at_base(depth_mm, weights),
        mirrored=bool((inferior * np.conj(anterior)).imag > 0),
        detected=detected,
    )


def _alternate(
    model: Model, views: list[Array | None], guesses: Array, pixel_mm: Array, mirrored: bool
) -> tuple[Array, learned.Prediction]:
    """Move each centre to the middle of its contour, and again wherever it had far to go.

    Also gives the network's first prediction.
    """
    middles, moving = guesses.copy(), np.arange(len(guesses))
    predictions: list[learned.Prediction] = []
    while len(moving) and len(predictions) < ALTERNATIONS:
        some = [None if view is None else view[moving] for view in views]
        costs = Costs(model, some, middles[moving], pixel_mm, np.ones(len(moving), bool), mirrored)
        assert costs.prediction
        predictions.append(costs.prediction)
        # Mean radii, not the best: they move smoothly even where the network sees two walls.
        chances = np.exp(-costs.prediction.cost)
        labels = (chances * np.arange(polar.LABELS, dtype=np.float32)).sum(-1) / chances.sum(-1)
        walls = polar.to_contours(labels.swapaxes(0, 1), costs.centers, pixel_mm)
        (inner, outer), size_mm = contours.centroid(walls), polar.radius_mm(labels[:, 0].mean(-1))
        cavity, muscle = expit(costs.prediction.presence + 2).T[..., None]
        # A small cavity is a poor guide, so the epicardium takes over.
        cavity = cavity * np.minimum(size_mm / SMALL_CAVITY_MM, 1)[:, None]
        new = cavity * inner + (1 - cavity) * (muscle * outer + (1 - muscle) * costs.centers)
        moves_mm = np.linalg.norm((new - costs.centers) * pixel_mm, axis=1)
        middles[moving] = new
        moving = moving[moves_mm > SETTLED * size_mm]
    return middles, predictions[0]


def detection_score(
    predictions: Sequence[learned.Prediction], chances: Array, heat: Array
) -> float:
    """From 0 to 1, how much the best third of the slices look like a ventricle in short axis.

    The locator must see one, and the wall network must be sure both of it and of its radii.
    """
    sharpness = [
        np.exp(-prediction.cost.min(axis=-1)).mean(axis=(1, 2)) for prediction in predictions
    ]
    scores = chances.T * np.minimum(np.array(sharpness) / 0.4, 1) * heat.max(axis=(2, 3)) ** 0.5
    best = np.sort(scores.mean(axis=1))[::-1]
    return float(best[: min(max(len(best) // 3, 1), 3)].mean())


def _likeliest_pixel(locator: bytes, images: Array) -> Array:
    """For a study of unknown spacing: the pixel size at which the locator is surest of a heart."""
    sizes = np.array([USUAL_PIXEL_MM, USUAL_FIELD_MM / max(images.shape[1:]), 0.7, 1.0, 2.0])
    scores = np.array(
        [
            learned.center_heat(locator, images, np.full(2, mm))[0].max(axis=(1, 2)).mean()
            for mm in sizes
        ]
    )
    # The locator allows for hearts of many sizes, so a usual pixel wins unless it is clearly worse.
    return np.full(2, sizes[(scores * [1.1, 1.1, 1, 1, 1]).argmax()])


def _key_frames(read: ReadSlice, acquisition: Acquisition) -> Array:
    """The frames on which centres are sought. The others lie in between."""
    frames = acquisition.shape[0]
    count = max(round(frames / FRAMES_PER_KEY), 4)
    if not acquisition.linked or frames <= count:
        return np.arange(frames)
    if not acquisition.cyclic:
        return np.linspace(0, frames - 1, count).round().astype(int)
    # Counted from the image least like the rest, about end-systole, and not from frame 0,
    # so that it does not matter where the cycle was cut.
    images = read(acquisition.shape[1] // 2)
    images = images / (np.abs(images).mean(axis=(1, 2), keepdims=True) + 1e-20)
    start = np.abs(images - images.mean(axis=0)).mean(axis=(1, 2)).argmax()
    return np.sort((start + np.arange(count) * frames // count) % frames)


def _calmed(track: Array, acquisition: Acquisition) -> Array:
    """Radii are compared between frames, so the centre must not jitter."""
    if not acquisition.linked or len(track) < 10:
        return track
    return temporal.filtered(track, [1, 2, 3, 2, 1], acquisition.cyclic)
