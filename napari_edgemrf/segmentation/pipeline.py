"""The steps of segmenting one study, each redone only when its inputs change."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .. import __version__
from ..arrays import Array
from ..data.acquisition import Acquisition
from ..data.edits import Edits, Point
from ..data.model import Model, Theta
from ..data.study import Study
from ..data.work import Provenance
from ..features import paper
from ..geometry import temporal
from ..geometry.polar import Grid
from ..mrf import solve
from ..result import Result
from .assembly import assemble
from .costs import Costs
from .outline import Outline, outline, solve_rings
from .parallel import Progress, Steps
from .pieces import Piece, joined, pieces
from .pixels import ReadSlice, slice_reader
from .survey import Survey, neighbourhood, survey


@dataclass(frozen=True)
class Explanation:
    """Why one slice's contours lie where they do.

    Attributes
    ----------
    polar : (frame, ray, sample) unrolled images
    costs : the (frame, wall, ray, label) cost of each image feature, and their weighted "total"
    path : (frame, wall, ray) chosen labels
    shares : each term's share of the energy, once every node's least cost is taken off
    grid : the radii of the labels, at the scale that the model works at
    gap : how far above the optimum the solver may be, as a share of that energy
    """

    polar: Array
    costs: dict[str, Array]
    path: Array
    shares: dict[str, float]
    gap: float
    grid: Grid


class Pipeline:
    """Segments one study with one model, again and again, under changing θ and edits.

    A click redoes everything; a moved centre re-samples one slice; θ or a pin only re-solves.
    `keep_costs` makes that last step quick, at about 200 kB an image, unless the cine is
    solved in `pieces`.
    """

    def __init__(self, study: Study, model: Model, keep_costs: bool = True) -> None:
        self.study, self.model, self._keep_costs = study, model, keep_costs
        self._read = slice_reader(study)
        self._surveyed: tuple[Sequence[Point], Survey] | None = None
        self._costs: dict[int, tuple[Sequence[Point], Costs]] = {}
        self._outlines: dict[int, tuple[object, Outline]] = {}
        self._pieces: dict[tuple[int, Piece], tuple[object, Outline]] = {}

    def run(self, theta: Theta, edits: Edits, progress: Progress | None = None) -> Result:
        """The result under a complete θ and these edits."""
        self.check(edits)
        slices = self.study.shape[1]
        steps = Steps(slices * (1 if self.is_surveyed(edits) else 4), progress)
        self.survey(edits, steps)
        # The end slices can take far longer than the rest, so they must not come last.
        ends_first = sorted(range(slices), key=lambda z: min(z, slices - 1 - z))
        self.update(ends_first, theta, edits, steps)
        return self.assemble(theta, edits)

    def check(self, edits: Edits) -> None:
        """Raise unless the edits lie within the study, and on what the model finds."""
        edits.check(self.study.shape)
        self.model.check(edits)

    def is_surveyed(self, edits: Edits) -> bool:
        """Whether the centres for these clicks are known already."""
        return self._surveyed is not None and self._surveyed[0] == edits.clicks

    def is_complete(self, edits: Edits) -> bool:
        """Whether every slice has been solved with these clicks, under whichever θ and pins."""
        return self.is_surveyed(edits) and len(self._outlines) == self.study.shape[1]

    def survey(self, edits: Edits, steps: Steps | None = None) -> Survey:
        """Where the ventricle is, given the clicks."""
        if self._surveyed is None or not self.is_surveyed(edits):
            found = survey(self.study, self._read, self.model, edits.clicks, steps or Steps())
            self._surveyed, self._costs = (edits.clicks, found), {}
            self._outlines, self._pieces = {}, {}
        return self._surveyed[1]

    def costs(self, z: int, edits: Edits) -> Costs:
        """The image costs of one slice, about its centres as the user left them."""
        moved = edits.on_slice(z).centers
        self.survey(edits)  # new clicks empty the cache
        if z in self._costs and self._costs[z][0] == moved:
            return self._costs[z][1]
        centers = self._centers(z, edits)
        costs = self._costs_of(self._read, z, centers, edits, self.study.acquisition, z)
        if self._keep_costs:
            self._costs[z] = moved, costs
        return costs

    def _centers(self, z: int, edits: Edits) -> Array:
        centers = self.survey(edits).centers[:, z]
        if not (moved := edits.on_slice(z).centers):
            return centers
        shifts = {point.frame: (point.row, point.col) - centers[point.frame] for point in moved}
        frames, cyclic = np.array(sorted(shifts)), self.study.acquisition.cyclic
        known = np.array([shifts[frame] for frame in frames])
        return np.asarray(centers + temporal.interpolated(known, frames, len(centers), cyclic))

    def _costs_of(
        self, read: ReadSlice, z: int, centers: Array, edits: Edits, known: Acquisition, index: int
    ) -> Costs:
        found, count = self.survey(edits), self.study.shape[1]
        views = (
            neighbourhood(read, z, count, found.base_first) if self.model.networks else [read(z)]
        )
        return Costs(self.model, views, centers, found.pixel_mm, known, index, found.mirrored)

    def _outline(self, z: int, theta: Theta, edits: Edits) -> Outline:
        own, known = edits.on_slice(z), self.study.acquisition
        if not (parts := pieces(known)):
            return outline(self.costs(z, edits), self._read(z), theta, own)
        for piece in parts:
            centers, pins = self._centers(z, edits)[[*piece.frames]], piece.pins(own)
            inputs = dict(theta), pins, centers.tobytes()
            if self._pieces.get((z, piece), [None])[0] != inputs:
                read = slice_reader(self.study, piece.frames)
                costs = self._costs_of(read, z, centers, edits, piece.acquisition(known, z), 0)
                self._pieces[z, piece] = inputs, outline(costs, read(z), theta, pins)
        return joined(parts, [self._pieces[z, piece][1] for piece in parts])

    def stale(self, theta: Theta, edits: Edits) -> dict[int, object]:
        """The slices whose θ or edits have changed, each with the inputs that it now has."""
        needed = {
            *np.flatnonzero(self.survey(edits).candidates),
            *(each[-1] for each in edits.added),
        }
        needed |= {edit.slice for edit in (*edits.clicks, *edits.pins, *edits.centers)}
        if edits.valve is not None:
            needed = {*range(self.study.shape[1])}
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
                self._outlines[z] = stale[z], self._outline(z, theta, edits)
            elif z in stale:
                presence = {name: odds[:, z] for name, odds in found.presence.items()}
                self._outlines[z] = None, Outline.empty(found.centers[:, z], presence)

        (steps or Steps()).map(refresh, slices)

    @property
    def outlines(self) -> list[Outline]:
        """Each slice's latest outline."""
        return [self._outlines[z][1] for z in range(self.study.shape[1])]

    def assemble(self, theta: Theta, edits: Edits) -> Result:
        """The result from each slice's latest outline."""
        model, scatter = self.model, self.model.calibration.scatter
        made = Provenance(model.name, model.digest, dict(theta), __version__, scatter=scatter)
        return assemble(self.outlines, self.study, model, self.survey(edits), edits, made)

    def explain(self, z: int, theta: Theta, edits: Edits) -> Explanation:
        """The costs and the chosen path of one slice."""
        costs, own = self.costs(z, edits), edits.on_slice(z)
        energy, solution, _ = solve_rings(costs, theta, own.pins)
        names = ["learned", *paper.FEATURES] if self.model.networks else [*paper.FEATURES]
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
        return Explanation(costs.polar, maps, solution.fine, shares, gap, self.model.grid)
