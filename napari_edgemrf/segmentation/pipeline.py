"""The steps of segmenting one study, each redone only when its inputs change."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.metadata import version

import numpy as np

from ..arrays import Array
from ..data.edits import Edits, Point
from ..data.model import Model, Theta
from ..data.study import Study
from ..data.work import Provenance
from ..features import learned, paper
from ..geometry import temporal
from ..mrf import solve
from ..result import Result
from .assembly import assemble
from .costs import Costs
from .outline import Outline, outline, solve_slice
from .parallel import Progress, Steps
from .survey import ReadSlice, Survey, neighbourhood, survey

VERSION = version("napari-edgemrf")


@dataclass(frozen=True)
class Explanation:
    """Why one slice's contours lie where they do.

    Attributes
    ----------
    polar : (frame, ray, sample) unrolled images
    costs : the (frame, wall, ray, label) cost of each image feature, and their weighted "total"
    path : (frame, wall, ray) chosen labels
    shares : each term's share of the energy, once every node's least cost is taken off
    gap : how far above the optimum the solver may be, as a share of that energy
    """

    polar: Array
    costs: dict[str, Array]
    path: Array
    shares: dict[str, float]
    gap: float


class Pipeline:
    """Segments one study with one model, again and again, under changing θ and edits.

    A click redoes everything; a moved centre re-samples one slice; θ or a pin only re-solves.
    `keep_costs` makes that last step quick, at about 200 kB an image.
    """

    def __init__(self, study: Study, model: Model, keep_costs: bool = True) -> None:
        self.study, self.model, self._keep_costs = study, model, keep_costs
        self._read = _reader(study)
        self._surveyed: tuple[Sequence[Point], Survey] | None = None
        self._costs: dict[int, tuple[Sequence[Point], Costs]] = {}
        self._outlines: dict[int, tuple[object, Outline]] = {}

    def run(self, theta: Theta, edits: Edits, progress: Progress | None = None) -> Result:
        """The result under a complete θ and these edits."""
        edits.check(self.study.shape)
        slices = self.study.shape[1]
        steps = Steps(slices * (1 if self.is_surveyed(edits) else 3), progress)
        self.survey(edits, steps)
        self.update(range(slices), theta, edits, steps)
        return self.assemble(theta, edits)

    def is_surveyed(self, edits: Edits) -> bool:
        """Whether the centres for these clicks are known already."""
        return self._surveyed is not None and self._surveyed[0] == edits.clicks

    def is_complete(self, edits: Edits) -> bool:
        """Whether every slice has been solved with these clicks, under whichever θ and pins."""
        return self.is_surveyed(edits) and len(self._outlines) == self.study.shape[1]

    def survey(self, edits: Edits, steps: Steps | None = None) -> Survey:
        """Where the ventricle is, given the clicks."""
        if self._surveyed is None or not self.is_surveyed(edits):
            acquisition = self.study.acquisition
            found = survey(self._read, acquisition, self.model, edits.clicks, steps or Steps())
            self._surveyed, self._costs, self._outlines = (edits.clicks, found), {}, {}
        return self._surveyed[1]

    def costs(self, z: int, edits: Edits) -> Costs:
        """The image costs of one slice, about its centres as the user left them."""
        found, moved = self.survey(edits), edits.on_slice(z).centers
        if z in self._costs and self._costs[z][0] == moved:
            return self._costs[z][1]
        acquisition, centers = self.study.acquisition, found.centers[:, z]
        if moved:
            shifts = {point.frame: (point.row, point.col) - centers[point.frame] for point in moved}
            frames = np.array(sorted(shifts))
            known = np.array([shifts[frame] for frame in frames])
            centers = centers + temporal.interpolated(
                known, frames, len(centers), acquisition.cyclic
            )
        views: list[Array | None] = [self._read(z)]
        if self.model.networks:
            views = neighbourhood(self._read, z, acquisition.shape[1], found.base_first)
        has_image = acquisition.has_image[:, z]
        costs = Costs(self.model, views, centers, found.pixel_mm, has_image, found.mirrored)
        if costs.prediction:
            network, seen = self.model.networks["walls"], (views, centers, found.pixel_mm)
            costs.prediction = learned.averaged_presence(
                network, costs.prediction, *seen, found.mirrored, acquisition.linked
            )
        if self._keep_costs:
            self._costs[z] = moved, costs
        return costs

    def stale(self, theta: Theta, edits: Edits) -> dict[int, object]:
        """The slices whose θ or edits have changed, each with the inputs that it now has."""
        needed = {
            *np.flatnonzero(self.survey(edits).candidates),
            *(each[-1] for each in edits.added),
        }
        needed |= {edit.slice for edit in (*edits.clicks, *edits.pins, *edits.centers)}
        stale: dict[int, object] = {}
        for z in range(self.study.shape[1]):
            pins, centers = (
                [e for e in kind if e.slice == z] for kind in (edits.pins, edits.centers)
            )
            inputs = (dict(theta), pins, centers) if z in needed else None
            if z not in self._outlines or self._outlines[z][0] != inputs:
                stale[z] = inputs
        return stale

    def update(
        self, slices: Iterable[int], theta: Theta, edits: Edits, steps: Steps | None = None
    ) -> None:
        """Solve those of `slices` that are stale."""
        found, stale = self.survey(edits), self.stale(theta, edits)

        def refresh(z: int) -> None:
            if stale.get(z):
                costs, own = self.costs(z, edits), edits.on_slice(z)
                new = outline(costs, theta, own, self.study.acquisition, found.pixel_mm)
                self._outlines[z] = stale[z], new
            elif z in stale:
                self._outlines[z] = None, Outline.empty(found.centers[:, z], found.presence[:, z])

        (steps or Steps()).map(refresh, slices)

    def assemble(self, theta: Theta, edits: Edits) -> Result:
        """The result from each slice's latest outline."""
        outlines = [self._outlines[z][1] for z in range(self.study.shape[1])]
        provenance = Provenance(self.model.name, self.model.digest, dict(theta), VERSION)
        result = assemble(outlines, self.study, self.survey(edits), edits, provenance)
        return replace(result, model=self.model)

    def explain(self, z: int, theta: Theta, edits: Edits) -> Explanation:
        """The costs and the chosen path of one slice."""
        costs, own = self.costs(z, edits), edits.on_slice(z)
        pixel_mm = self.survey(edits).pixel_mm
        energy, solution, _ = solve_slice(costs, theta, own, self.study.acquisition, pixel_mm)
        names = ["learned"] * bool(self.model.networks) + list(paper.FEATURES)
        maps = {name: costs.feature(name) for name in names}
        terms = {}
        for name, cost in maps.items():
            chosen = np.take_along_axis(cost, solution.labels[:, : cost.shape[1], :, None], -1)
            terms[name] = theta[name] * float((chosen[..., 0] - cost.min(axis=-1)).sum())
        terms |= {k: v for k, v in energy.terms(solution.labels).items() if k != "unary"}
        total = sum(terms.values()) or 1
        shares = {name: value / total for name, value in terms.items()}
        maps["total"] = energy.unary
        # The bound needs more sweeps than the labels do.
        gap = replace(solution, bound=max(solution.bound, solve(energy, max_sweeps=25).bound)).gap
        return Explanation(costs.polar, maps, solution.fine, shares, gap)


def _reader(study: Study) -> ReadSlice:
    """Reads slices and keeps the last few, as each is also its neighbours' context."""

    @lru_cache(maxsize=5)
    def read(z: int) -> Array:
        images, seen = study.read_slice(z), np.flatnonzero(study.acquisition.has_image[:, z])
        if 0 < len(seen) < len(images):
            # Centres and extent still need something to look at: the nearest frame.
            return images[seen[np.abs(seen - np.arange(len(images))[:, None]).argmin(axis=1)]]
        return images

    return read
