"""Follow one slice's muscle through its frames.

The contours say where the walls are. What is left to find is how the tissue slides along them,
and a small correction across them, both smooth round the ring. They are fitted between pairs of
frames, near ones first, and the pairs are then reconciled, which closes a cycle on itself.
"""

import numpy as np
from scipy.ndimage import gaussian_filter

from .. import contours
from ..arrays import Array
from ..geometry import polar

POINTS, SAMPLES, HARMONICS = 64, 128, 6
DEPTHS = np.linspace(-0.1, 1.1, 7)[:, None]
# Each round's blur in pixels, and the distances in frames between the pairs that it compares.
ROUNDS = ((1.5, (1,)), (0.7, (1, 2)), (0.7, (1, 3, 7)), (0.7, (1, 3, 7)))
# Neighbouring samples are not independent, so each counts for this much.
SAMPLE_WEIGHT = 0.25
PAIRS_AT_ONCE = 300
WALL_MARGIN, STEEPEST_SLIDE = 0.1, 0.7

_ANGLES = np.arange(SAMPLES) * (2 * np.pi / SAMPLES)
_ORDERS = np.repeat(np.arange(HARMONICS + 1), 2)[1:]
_WAVES = np.cos(_ORDERS * _ANGLES[:, None] - np.pi / 2 * (np.arange(len(_ORDERS)) % 2))
_PRODUCTS = (_WAVES[:, :, None] * _WAVES[:, None]).reshape(SAMPLES, -1).astype(np.float32)
# The usual change from one frame to the next in each wave of the slide (in radians), and of the
# mid-wall's offset and the wall's stretch (in radii); and how each grows with the distance.
_USUAL = np.array([[0.012], [0.02], [0.02]]) / np.maximum(_ORDERS, 1) ** np.array(
    [[1.5], [0.75], [1]]
)
_USUAL[0, 0] = 0.05
_GROWTH = np.array([[0.8], [0.5], [0.5]])


def track(images: Array, walls: Array, pixel_mm: Array, closed: bool) -> Array:
    """(frame, layer, point, 2) tissue, from (frame, row, col) images and (wall, frame, point, 2).

    Where the cavity is largest, the points lie evenly round it and half-way through the wall.
    """
    start = int(contours.area(walls[0]).argmax())
    ring = _Ring(walls * pixel_mm, start)
    last = np.array(images.shape[1:]) - 2
    corner = np.clip(walls[1].min(axis=(0, 1)) - 8, 0, last).astype(int)
    end = np.maximum(walls[1].max(axis=(0, 1)) + 9, corner + 2).astype(int)
    heart = images[:, corner[0] : end[0], corner[1] : end[1]]
    blurred = {blur: gaussian_filter(heart, (0, blur, blur)) for blur in {b for b, _ in ROUNDS}}
    del images, heart  # a long cine's whole images are most of the memory
    weights = np.zeros((walls.shape[1], len(_USUAL), len(_ORDERS)))
    for blur, lags in ROUNDS:
        points = ring.band(*(weights @ _WAVES.T).swapaxes(0, 1)) / pixel_mm - corner
        frames = zip(blurred[blur][:, None], points, strict=True)
        greys = np.concatenate([polar.sample(image, np.zeros((1, 2)), at) for image, at in frames])
        weights = _refined(weights, greys, ring, _pairs(len(weights), lags, closed))
        weights -= weights[start]
    slide, offset, _ = (weights @ _WAVES.T).swapaxes(0, 1)
    return np.asarray(ring.tissue(_in_order(slide), offset)[:, :, :: SAMPLES // POINTS] / pixel_mm)


class _Ring:
    """A slice's wall on each frame, in mm, as (frame, sample) radii about the cavity's middle."""

    def __init__(self, walls_mm: Array, start: int) -> None:
        self.centers = contours.centroid(walls_mm[0])
        inner, outer = (_radii(wall - self.centers[:, None]) for wall in walls_mm)
        self.walls = np.minimum(inner, outer), outer
        middle = (inner + outer) / 2
        self.size = float(middle[start].mean())
        # The contours' small bumps come and go, and are no motion of the tissue.
        self.middle = middle[start] + _smooth(middle - middle[start], 4)
        self.thickness = _smooth(np.maximum(outer - inner, 0.15 * self.size), 2)

    def band(self, slide: Array, offset: Array, stretch: Array) -> Array:
        """(frame, depth, sample, 2) points of a band about the mid-wall."""
        middle = _along(self.middle, slide) + self.size * offset
        reach = _along(self.thickness, slide) + self.size * stretch
        return self._points(middle[:, None] + (DEPTHS - 0.5) * reach[:, None], slide)

    def tissue(self, slide: Array, offset: Array) -> Array:
        """(frame, layer, sample, 2) points on the two walls, and between them."""
        inner, outer = (_along(wall, slide) for wall in self.walls)
        margin = WALL_MARGIN * (outer - inner)
        middle = _along(self.middle, slide) + self.size * offset
        layers = inner, np.clip(middle, inner + margin, outer - margin), outer
        return self._points(np.stack(layers, axis=1), slide)

    def _points(self, radii: Array, slide: Array) -> Array:
        directions = np.stack([np.sin(_ANGLES + slide), np.cos(_ANGLES + slide)], axis=-1)
        return np.asarray(self.centers[:, None, None] + radii[..., None] * directions[:, None])


def _radii(walls: Array) -> Array:
    """(frame, point, 2) contours about the origin as (frame, sample) radii."""
    turns = walls @ np.array([1j, 1])
    return np.array([np.interp(_ANGLES, np.angle(z), np.abs(z), period=2 * np.pi) for z in turns])


def _along(values: Array, slide: Array) -> Array:
    """(frame, sample) values of the ring, at the places that the samples have slid to."""
    places = (_ANGLES + slide) / _ANGLES[1]
    below, frames = np.floor(places).astype(int), np.arange(len(slide))[:, None]
    before, after = (values[frames, (below + step) % SAMPLES] for step in (0, 1))
    return np.asarray(before + (places - below) * (after - before))


def _smooth(values: Array, harmonics: int) -> Array:
    return np.fft.irfft(np.fft.rfft(values)[:, : harmonics + 1], SAMPLES)


def _pairs(frames: int, lags: tuple[int, ...], closed: bool) -> Array:
    """(3, pair): an earlier frame, a later one, and the distance between them."""
    pairs = [
        (frame, (frame + lag) % frames, lag)
        for lag in lags
        for frame in range(frames if closed else frames - lag)
        if lag <= (frames // 2 if closed else frames)
    ]
    return np.transpose(pairs)


def _refined(weights: Array, greys: Array, ring: _Ring, pairs: Array) -> Array:
    """One Gauss-Newton step for each pair, and the (frame, field, wave) weights that fit all."""
    greys = greys - greys.mean(axis=(1, 2), keepdims=True)
    greys /= greys.std(axis=(1, 2), keepdims=True) + 1e-20
    along = (np.roll(greys, -1, axis=2) - np.roll(greys, 1, axis=2)) / (2 * _ANGLES[1])
    across = np.gradient(greys, DEPTHS[:, 0], axis=1) * (ring.size / ring.thickness)[:, None]
    slopes = np.stack([along, across, across * (DEPTHS - 0.5)], axis=1, dtype=np.float32)

    batches = np.array_split(pairs, 1 + pairs.shape[1] // PAIRS_AT_ONCE, axis=1)
    steps = (_pair_steps(weights, greys, slopes, batch) for batch in batches)
    apart, trust = map(np.concatenate, zip(*steps, strict=True))

    # Least squares over all pairs. The ones hold the mean at 0, of which the pairs say nothing.
    first, second, _ = pairs
    normal, pull = np.ones((len(greys), len(greys))), np.zeros((len(greys), apart.shape[1]))
    for one, other, sign in [(first, second, -1), (second, first, 1)]:
        np.add.at(normal, (one, one), trust)
        np.add.at(normal, (one, other), -trust)
        np.add.at(pull, one, sign * trust[:, None] * apart)
    return np.asarray(np.linalg.solve(normal, pull).reshape(weights.shape))


def _pair_steps(weights: Array, greys: Array, slopes: Array, pairs: Array) -> tuple[Array, Array]:
    """How far apart the weights of each pair of frames should be, and how far to trust that."""
    first, second, lags = pairs
    slope, change = (slopes[first] + slopes[second]) / 2, greys[second] - greys[first]
    # Blood, and what passes through the slice, change unlike any tissue and so get little say.
    noise = 1.5 * np.median(np.abs(change[:, :, ::4]), axis=(1, 2), keepdims=True) + 0.01
    weighed = slope * (SAMPLE_WEIGHT / (noise**2 + (change / 2) ** 2))[:, None]
    (fields, waves), count = _USUAL.shape, _USUAL.size
    products = np.einsum("pads,pbds->pabs", weighed, slope).reshape(-1, SAMPLES) @ _PRODUCTS
    blocks = products.reshape(-1, fields, fields, waves, waves).swapaxes(2, 3)
    stiffness = blocks.reshape(-1, count, count).astype(float)
    pull = -(np.einsum("pads,pds->pas", weighed, change) @ _WAVES).reshape(-1, count)

    prior = (_USUAL * lags[:, None, None] ** _GROWTH).reshape(-1, count) ** -2
    apart = (weights[second] - weights[first]).reshape(-1, count)
    stiffness[:, np.arange(count), np.arange(count)] += prior
    apart += np.linalg.solve(stiffness, (pull - prior * apart)[..., None])[..., 0]
    return apart, noise.ravel().astype(float) ** -2


def _in_order(slide: Array) -> Array:
    """A slide under which no point overtakes its neighbour."""
    steepest = np.abs(np.diff(slide, append=slide[:, :1])).max(axis=1, keepdims=True) / _ANGLES[1]
    mean = slide.mean(axis=1, keepdims=True)
    return np.asarray(mean + (slide - mean) / np.maximum(steepest / STEEPEST_SLIDE, 1))
