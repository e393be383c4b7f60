"""Where the ventricle is. Centres and radii alternate here, and after that the centres stand."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.special import expit

from .. import contours
from ..arrays import Array
from ..data.acquisition import Acquisition
from ..data.edits import Point
from ..data.model import Model
from ..data.study import Study
from ..errors import EdgeMRFError, NoVentricleError
from ..features import learned
from ..geometry import polar, temporal
from ..mrf import solve
from . import centers, extent, scale, signs
from .costs import Costs
from .parallel import Steps
from .pieces import LONGEST
from .pixels import ReadSlice, slice_reader

FRAMES_PER_KEY = 6
ALTERNATIONS = 3
SETTLED = 0.15
SMALL_CAVITY_MM = 10.0
RESURVEY_ZOOM = 1.3
MIN_DETECTION = 0.2
SWAPPED = 1.5
NO_VENTRICLE = (
    "no ventricle found: the images do not look like a left ventricle in short axis. "
    "If they are, check the spacing, or click inside the cavity; without a viewer, give a center."
)


@dataclass(frozen=True)
class Survey:
    """A first look at a study.

    Attributes
    ----------
    centers : (frame, slice, 2)
    pixel_mm : the size of a pixel at the scale that the model works at
    presence : by structure, its (frame, slice) log odds, from a few frames
    base_first, mirrored : how to turn the study so that the network always sees it one way round.
        Flipping a study or reversing its slices then changes nothing.
    detection : how surely the networks recognised a ventricle, as `detection_score`
    scrambling : as `signs.scrambling`
    """

    centers: Array
    pixel_mm: Array
    presence: dict[str, Array]
    base_first: bool = True
    mirrored: bool = False
    detection: float = 1
    scrambling: float = 0.0

    @property
    def detected(self) -> bool:
        """Whether that is sure enough."""
        return self.detection >= MIN_DETECTION

    @cached_property
    def candidates(self) -> Array:
        """(slice,), false for slices so clearly beyond the ventricle that they need no solving."""
        chances = [extent.in_one_run(log_odds) for log_odds in self.presence.values()]
        return np.asarray(np.max(chances, axis=(0, 1)) > 0.01)


def neighbourhood(read: ReadSlice, z: int, count: int, base_first: bool) -> list[Array | None]:
    """A slice, then its neighbours towards the base and the apex."""
    step = 1 if base_first else -1
    return [read(other) if 0 <= other < count else None for other in (z, z - step, z + step)]


def survey(
    study: Study, read: ReadSlice, model: Model, clicks: Sequence[Point], steps: Steps
) -> Survey:
    """Find the centres, from the clicks if there are any."""
    points = {click.slice: np.array([click.row, click.col]) for click in clicks}
    if model.networks:
        return _by_networks(study, model, points, steps)
    if not points:
        raise EdgeMRFError(
            f"The {model.name} model needs a click inside the cavity on frame 0. "
            "Without a viewer, give it as center=(slice, row, col) or --center."
        )
    return _by_tracking(read, study.acquisition, model, points, steps)


def _by_tracking(
    read: ReadSlice, acquisition: Acquisition, model: Model, clicks: dict[int, Array], steps: Steps
) -> Survey:
    frames, slices = acquisition.shape[:2]
    pixel_mm = np.array(
        acquisition.spacing[1:] if acquisition.spacing else [scale.USUAL_PIXEL_MM] * 2
    )
    first_frames = np.array(steps.map(lambda z: read(z)[0].copy(), range(slices)))
    if not np.ptp(first_frames):
        raise NoVentricleError("no ventricle found: the images are blank.")
    starts = centers.carry(first_frames, clicks, pixel_mm)

    def settle(z: int) -> Array:
        images = read(z)
        track = centers.track(images, starts[z], pixel_mm, acquisition.cyclic)
        for _ in range(ALTERNATIONS):
            energy = Costs(model, [images], track, pixel_mm, acquisition, z).energy(model.theta)
            labels = solve(energy, max_sweeps=4).fine[:, 0]
            endo = polar.to_contours(labels, track, pixel_mm, grid=model.grid)
            track = track + _calmed(contours.centroid(endo) - track, acquisition)
        return track

    tracks = np.stack(steps.map(settle, range(slices)), axis=1)
    return Survey(tracks, pixel_mm, {"endo": np.full((frames, slices), np.inf)})


def _by_networks(study: Study, model: Model, clicks: dict[int, Array], steps: Steps) -> Survey:
    acquisition, keys = study.acquisition, _key_frames(study)
    frames, slices = acquisition.shape[:2]
    images = steps.map(slice_reader(study, keys.tolist()), range(slices))
    is_cine = acquisition.linked and slices >= scale.MIN_SLICES and frames >= 5
    if (scrambling := signs.scrambling(images) if is_cine else 0.0) > SWAPPED:
        raise EdgeMRFError(
            "The frames differ far more than the slices do, so the axes of time and of slices "
            "seem to be swapped. Save the images with those two axes the other way round."
        )
    pixel_mm = scale.likeliest_pixel(model, images, acquisition)
    # The heart hardly moves between linked key frames, so the locator needs only every other.
    at_scale = partial(_at_scale, images, model, clicks, steps, 2 if acquisition.linked else 1)
    found, size_mm = at_scale(pixel_mm)
    if model.heart_mm and size_mm and slices >= scale.MIN_SLICES:
        zoom = model.heart_mm / size_mm
        if abs(np.log(zoom)) > np.log(RESURVEY_ZOOM):
            found, size_mm = at_scale(pixel_mm * zoom)
            zoom = model.heart_mm / (size_mm or model.heart_mm)
        found = replace(found, pixel_mm=found.pixel_mm * zoom)
    if slices < scale.MIN_SLICES and acquisition.spacing and pixel_mm[0] != acquisition.spacing[1]:
        # Among several scales, something in a lone image will look a little like a ventricle.
        found = replace(found, detection=found.detection / 2)
    if not found.detected and not (clicks and np.ptp(images)):
        raise NoVentricleError(NO_VENTRICLE)

    def on_every_frame(values: Array) -> Array:
        return temporal.interpolated(values, keys, frames, acquisition.cyclic)

    presence = {name: on_every_frame(odds) for name, odds in found.presence.items()}
    tracks = _calmed(on_every_frame(found.centers), acquisition)
    return replace(found, centers=tracks, presence=presence, scrambling=scrambling)


def _at_scale(
    images: Sequence[Array],
    model: Model,
    clicks: dict[int, Array],
    steps: Steps,
    stride: int,
    pixel_mm: Array,
) -> tuple[Survey, float]:
    """The survey of a few frames of each slice at one scale, and the heart's size at that scale."""
    locate = partial(learned.center_heat, model.networks["locator"], pixel_mm=pixel_mm)
    heats, mirrorings = zip(*steps.map(locate, [each[::stride] for each in images]), strict=True)
    heat, origin = np.array(heats), (np.array(images[0].shape[1:]) - 1) / 2
    clicks_mm = {z: (point - origin) * pixel_mm for z, point in clicks.items()}
    guesses = origin + centers.follow_heat(heat, learned.HEAT_MM, clicks_mm) / pixel_mm
    nearest = np.arange(len(images[0])) // stride
    guesses, heat = guesses[:, nearest], heat[:, nearest]

    def settle(z: int) -> tuple[Array, Array, learned.Prediction, Array]:
        views = neighbourhood(images.__getitem__, z, len(images), True)
        middles, radii_mm, first = _alternate(model, views, guesses[z], pixel_mm, mirrorings[z])
        # The costs are large, and all that is wanted of them is how sharp they are.
        return middles, radii_mm, replace(first, cost={}), _sharpness(first)

    middles, radii_mm, predictions, sharpness = zip(
        *steps.map(settle, range(len(images))), strict=True
    )
    presence = {
        name: np.stack([each.presence[name] for each in predictions], axis=1)
        for name in model.structures
    }
    weights = extent.in_one_run(presence["endo"])
    insertions = np.stack([each.insertions for each in predictions], axis=1)
    anterior, inferior = (weights[..., None] * insertions).sum(axis=(0, 1))
    depth_mm = np.stack([each.depth_mm for each in predictions], axis=1)
    found = Survey(
        np.stack(middles, axis=1),
        pixel_mm,
        presence,
        base_first=extent.starts_at_base(depth_mm, weights),
        mirrored=bool((inferior * np.conj(anterior)).imag > 0),
        detection=detection_score(np.array(sharpness), weights, heat),
    )
    seen = (weights > 0.5).sum(axis=1).max() >= scale.SIZING_SLICES
    return found, scale.heart_size_mm(np.stack(radii_mm, axis=1) * weights) if seen else 0


def _alternate(
    model: Model, views: list[Array | None], guesses: Array, pixel_mm: Array, mirrored: bool
) -> tuple[Array, Array, learned.Prediction]:
    """Move each centre to the middle of its contour, and again wherever it had far to go.

    Also gives the epicardium's radius on each frame, and the network's first prediction.
    """
    middles, moving, radii_mm = guesses.copy(), np.arange(len(guesses)), np.zeros(len(guesses))
    predictions: list[learned.Prediction] = []
    while len(moving) and len(predictions) < ALTERNATIONS:
        some, before = [None if view is None else view[moving] for view in views], middles[moving]
        unrolled = learned.unroll_views(some, before, pixel_mm, model.grid)
        predictions.append(predicted := learned.predict(model, unrolled, mirrored))
        # Mean radii, not the best: they move smoothly even where the network sees two walls.
        chances = np.exp(-np.array([predicted.cost["endo"], predicted.cost["epi"]]))
        labels = (chances * np.arange(polar.LABELS, dtype=np.float32)).sum(-1) / chances.sum(-1)
        walls = polar.to_contours(labels, before, pixel_mm, grid=model.grid)
        inner, outer = contours.centroid(walls)
        size_mm, radii_mm[moving] = np.sqrt(contours.area(walls * pixel_mm) / np.pi)
        cavity, muscle = (expit(predicted.presence[name] + 2)[:, None] for name in ("endo", "epi"))
        # A small cavity is a poor guide, so the epicardium takes over.
        cavity = cavity * np.minimum(size_mm / SMALL_CAVITY_MM, 1)[:, None]
        middles[moving] = cavity * inner + (1 - cavity) * (muscle * outer + (1 - muscle) * before)
        moves_mm = np.linalg.norm((middles[moving] - before) * pixel_mm, axis=1)
        moving = moving[moves_mm > SETTLED * size_mm]
    return middles, radii_mm, predictions[0]


def _sharpness(prediction: learned.Prediction) -> Array:
    """(frame,): the mean chance of each ray's likeliest radius, over both walls."""
    least = [prediction.cost[name].min(axis=-1) for name in ("endo", "epi")]
    return np.asarray(np.exp(-np.array(least)).mean(axis=(0, 2)))


def detection_score(sharpness: Array, chances: Array, heat: Array) -> float:
    """From 0 to 1, how much the best third of the slices look like a ventricle in short axis.

    The locator must see one, and the wall network must be sure both of it and of its radii.
    """
    scores = chances.T * np.minimum(sharpness / 0.4, 1) * heat.max(axis=(2, 3)) ** 0.5
    best = np.sort(scores.mean(axis=1))[::-1]
    return float(best[: min(max(len(best) // 3, 1), 3)].mean())


def _key_frames(study: Study) -> Array:
    """The frames on which centres are sought. The others lie in between."""
    acquisition, frames = study.acquisition, study.shape[0]
    count = min(max(round(frames / FRAMES_PER_KEY), 4), frames)
    if not acquisition.linked or frames == 2:
        return np.arange(frames)
    if not acquisition.cyclic:
        return np.linspace(0, frames - 1, count).round().astype(int)
    # Counted from the image least like the rest, about end-systole, and not from frame 0,
    # so that it does not matter where the cycle was cut.
    images = slice_reader(study, range(min(frames, LONGEST)))(acquisition.shape[1] // 2)
    images = images - images.mean(axis=(1, 2), keepdims=True)
    images /= np.abs(images).mean(axis=(1, 2), keepdims=True) + 1e-20
    start = np.abs(images - images.mean(axis=0)).mean(axis=(1, 2)).argmax()
    return np.asarray((start + np.arange(count) * frames // count) % frames)


def _calmed(track: Array, acquisition: Acquisition) -> Array:
    """Radii are compared between frames, so the centre must not jitter."""
    if not acquisition.linked or len(track) < 10:
        return track
    return temporal.filtered(track, [1, 2, 3, 2, 1], acquisition.cyclic)
