"""From a study to a result: centres, polar images, costs, radii, contours."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import PathLike
from ..data.checking import checking_arguments
from ..data.edits import Edits, Papillary, Point
from ..data.model import Model, Theta
from ..data.study import Study
from ..errors import EdgeMRFError
from ..io.model_file import load_model
from ..result import Result
from .parallel import Progress
from .pipeline import Pipeline

__all__ = ["Center", "Pipeline", "Progress", "clicks_at", "segment"]

Center = Sequence[float] | Sequence[Sequence[float]]


@checking_arguments
def segment(
    study: Study,
    *,
    model: Model | PathLike = "default",
    center: Any = None,
    theta: Theta | None = None,
    edits: Edits | None = None,
    papillary: Papillary = "cavity",
    progress: Progress | None = None,
) -> Result:
    """Outline both ventricles on every frame and slice.

    Parameters
    ----------
    model : "default", "sunnybrook", "paper", a model file or a `Model`
    center : (slice, row, col) of a point in the cavity on frame 0, or a list of them.
        Only models without networks need it, but it always wins.
    theta : weights by name, in place of the model's
    edits : the user's corrections
    papillary : "mass" counts the papillary muscles and trabeculae as muscle, not as cavity
    progress : called with (steps done, steps in all); an exception from it stops the run

    Raises
    ------
    NoVentricleError : if the images show no left ventricle in short axis

    Examples
    --------
    >>> result = em.segment(study, theta={"temporal": 2.0}, papillary="mass")
    """
    edits = Edits() if edits is None else edits
    if center is not None:
        edits = replace(edits, clicks=clicks_at(center))
    pipeline = Pipeline(study, load_model(model), keep_costs=False)
    result = pipeline.run(pipeline.model.overridden(theta), edits, progress)
    return result.with_papillary(papillary)


def clicks_at(center: Center) -> list[Point]:
    """One (slice, row, col), or a list of them, as clicks on frame 0."""
    try:
        points = np.atleast_2d(np.array(center, float)).tolist()
        return [Point(0, z, row, col) for z, row, col in points]
    except (TypeError, ValueError):
        raise EdgeMRFError(
            f"The centre must be (slice, row, col) or a list of them, not {center!r}."
        ) from None
