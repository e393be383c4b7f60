"""Training θ (section VI): a random search whose variance shrinks, and which only goes downhill."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .. import contours
from ..arrays import Array
from ..data.edits import Edits, Point
from ..data.model import WEIGHTS, Model, Theta
from ..data.structures import rings
from ..errors import EdgeMRFError
from ..geometry import polar
from ..io.readers.labelled import Case, Drawn
from ..mrf import solve
from ..result import Result
from . import Pipeline, Progress
from .costs import Costs
from .outline import sweeps_for
from .parallel import Steps

FIRST_SPREAD, LAST_SPREAD = 1.2, 0.15
WORTHWHILE = 0.02
REAL_GAIN, REAL_GAIN_MM = 0.1, 0.15
PROBES = 32


@dataclass(frozen=True)
class Target:
    """One slice's costs, and points along the contours wanted there, in mm by (wall, frame)."""

    costs: Costs
    pixel_mm: Array
    wanted: Mapping[tuple[int, int], Array]

    def distances(self, theta: Theta) -> list[float]:
        """The mean perpendicular distance of each contour under θ (eq. 21 and 22)."""
        costs = self.costs
        labels = solve(costs.energy(theta), max_sweeps=sweeps_for(theta, costs.linked)).fine
        centers, grid = costs.centers, costs.model.grid
        found = polar.to_contours(labels.swapaxes(0, 1), centers, costs.pixel_mm, grid=grid)
        found *= self.pixel_mm
        return [float(contours.distances(p, found[at]).mean()) for at, p in self.wanted.items()]


def mean_distance(targets: Sequence[Target], theta: Theta) -> float:
    """In mm, over all the wanted contours."""
    return float(np.concatenate(Steps().map(lambda t: t.distances(theta), targets)).mean())


def random_search(
    error: Callable[[Theta], float],
    start: Theta,
    free: Collection[str],
    iterations: int,
    seed: int,
    progress: Progress | None = None,
) -> tuple[dict[str, float], float]:
    """The θ of least error found, and that error. Steps are normal on a log scale."""
    rng = np.random.default_rng(seed)
    best, lowest = dict(start), error(start)
    weights = [weight for weight in WEIGHTS if weight.name in free]
    for done, spread in enumerate(np.geomspace(FIRST_SPREAD, LAST_SPREAD, iterations), 1):
        trial = dict(best)
        for weight in weights:
            value = max(best[weight.name], weight.low) * np.exp(rng.normal(0, spread))
            trial[weight.name] = float(f"{np.clip(value, weight.low, weight.high):.3g}")
        if (found := error(trial)) < lowest:
            best, lowest = trial, found
        if progress:
            progress(done, iterations)
    return best, lowest


def fit(
    targets: Sequence[Target],
    start: Theta,
    free: Collection[str],
    iterations: int,
    seed: int = 0,
    progress: Progress | None = None,
    optional: Collection[str] = (),
) -> tuple[dict[str, float], float, float]:
    """Search θ against `targets`; give it with the mean distance in mm before and after.

    An `optional` weight goes back to its start unless moving it earns something worthwhile. That
    keeps a flat direction from wandering, and a feature that starts at 0 from costing time.
    """
    error = partial(mean_distance, targets)
    before = error(start)
    best, lowest = random_search(error, start, free, iterations, seed, progress)
    for name in optional:
        if (without := error(best | {name: start[name]})) <= lowest * (1 + WORTHWHILE):
            best[name], lowest = start[name], without
    return best, before, lowest


def targets_of(pipeline: Pipeline, edits: Edits, walls: Mapping[str, Drawn]) -> list[Target]:
    """A target for each slice that has a reference contour."""
    known = pipeline.study.acquisition
    pixel_mm = known.pixel_mm if known.spacing else pipeline.survey(edits).pixel_mm
    targets = []
    for index in sorted({z for drawn in walls.values() for _, z in drawn}):
        costs = pipeline.costs(index, edits)
        wanted = {
            (wall, t): contours.resample(outline * pixel_mm, PROBES)
            for wall, name in enumerate(costs.rings)
            for (t, z), outline in walls.get(name, {}).items()
            if z == index
        }
        targets += [Target(costs, pixel_mm, wanted)] if wanted else []
    return targets


def clicks_for(case: Case, model: Model) -> Edits:
    """What the paper asks of a user, for a model that needs it: a click on each outlined slice."""
    if model.networks:
        return Edits()
    largest = sorted(case.drawn["endo"].items(), key=lambda item: float(contours.area(item[1])))
    clicks = {z: Point(0, z, *contours.centroid(outline)) for (_, z), outline in largest}
    return Edits(clicks=[clicks[z] for z in sorted(clicks)])


def fit_corrections(
    result: Result, model: Model, iterations: int = 60, progress: Progress | None = None
) -> tuple[Model, float, float]:
    """A model whose θ comes closest to the corrected contours, unaided by their pins.

    θ stays unless fitting either half of the corrections brings the other half clearly closer.
    Also gives their mean distance in mm before and after.
    """
    walls: dict[str, Drawn] = {name: {} for name in rings(model.structures)}
    for pin in (pin for pin in result.edits.pins if pin.wall in walls):
        if contours.exists(outline := result.of(pin.wall).points[pin.frame, pin.slice]):
            walls[pin.wall][pin.frame, pin.slice] = outline
    if not any(walls.values()) or result.study is None:
        raise EdgeMRFError("There are no corrections to fit θ to. Pin or draw a contour first.")
    targets = targets_of(Pipeline(result.study, model), result.edits, walls)
    free = sorted({weight.name for weight in model.weights} - {"learned"})
    start, halves, steps = result.theta, _halves(targets), Steps(2 * iterations, progress)

    def search(among: Sequence[Target], effort: int) -> dict[str, float]:
        return fit(among, start, free, effort, 0, lambda *_: steps.advance(), free)[0]

    before = mean_distance(targets, start)
    left_out = [mean_distance(b, search(a, iterations // 2)) for a, b in (halves, halves[::-1])]
    gains = [
        mean_distance(half, start) - after
        for half, after in zip(halves[::-1], left_out, strict=True)
    ]
    if min(gains) <= 0 or np.mean(gains) < max(REAL_GAIN_MM, REAL_GAIN * before):
        return replace(model, theta=start), before, before
    theta = search(targets, iterations)
    return replace(model, theta=theta), before, mean_distance(targets, theta)


def _halves(targets: Sequence[Target]) -> list[list[Target]]:
    """Every other slice; or of one slice, the two halves of each contour."""
    if len(targets) > 1:
        return [list(targets[0::2]), list(targets[1::2])]
    (target,) = targets
    return [
        [
            replace(
                target, wanted={at: np.array_split(p, 2)[half] for at, p in target.wanted.items()}
            )
        ]
        for half in (0, 1)
    ]
