"""`edgemrf train`: rebuild the shipped models, or adapt one to a user's labelled folder."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from types import ModuleType

import numpy as np
from tqdm import tqdm

from .. import contours
from ..arrays import PathLike
from ..data.model import Model
from ..data.structures import STRUCTURES
from ..errors import EdgeMRFError, NoVentricleError
from ..geometry import polar
from ..io.atomic import write_text, writing
from ..io.model_file import load_model, shipped_file
from ..io.readers.labelled import Case, find_cases
from ..segmentation import Pipeline
from ..segmentation.fitting import clicks_for, fit, targets_of
from .calibration import calibrated
from .evaluation import evaluate_cases

# The temporal weight is not searched beside a network: accuracy is flat in it, so it is set by
# the jitter that it leaves (docs/accuracy.md).
LEARNED_START = {"learned": 1.0, "spatial": 0.15, "temporal": 0.5}
# The grid reaches the free wall of a dilated right ventricle. The size is an average adult's.
GRID, HEART_MM = polar.Grid(3.0, 130.0), 36.0
PAPER_START = {
    "edge": 30,
    "spread": 3,
    "ratio": 3000,
    "spatial": 0.03,
    "intensity": 1,
    "temporal": 0.1,
}
PAPER_FEATURES = ("edge", "spread", "ratio", "intensity")
PAPER_ROUNDS = 3
ITERATIONS = 120
WORSE = 1.02
# On fewer studies, a search finds a use for some feature by chance.
FEATURE_STUDIES = 4
ACDC_LICENCE, OWN_LICENCE = "CC-BY-NC-SA-4.0", "BSD-3-Clause"


def train(
    folder: PathLike,
    *,
    start: Model | PathLike | None = "default",
    steps: int | None = None,
    iterations: int = ITERATIONS,
    seed: int = 0,
    checkpoints: PathLike | None = None,
    force: bool = False,
) -> Model:
    """A model for the convention of a labelled folder, or of a results folder's accepted studies.

    Every fourth study is left out of the networks' training. The error on those is printed.

    Parameters
    ----------
    start : the model to fine-tune, whose licence the new one keeps. "paper" searches θ alone.
        None trains new networks on nothing but this folder and generated phantoms.
    steps : of gradient descent; 0 leaves the networks as they are
    iterations : of the random search for θ
    checkpoints : a folder from which an interrupted run goes on
    force : give the model even if it is worse there than `start`

    Examples
    --------
    >>> em.train("labelled").save("mine.edgemodel")  # doctest: +SKIP
    """
    cases = [load() for load in find_cases(folder)]
    base = None if start is None else load_model(start)
    if base and not base.networks:
        return fit_paper(cases, iterations, seed)
    taught, held_out = split(cases, every=4)
    judged, first = held_out or taught, base
    if base is None:
        drawn = tuple(takewhile(lambda name: any(c.drawn[name] for c in cases), STRUCTURES))
        blank = _blank("trained", OWN_LICENCE, max(drawn, ("endo", "epi"), key=len))
        effort = _networks().Effort(steps, seed, checkpoints)
        new = _networks().from_nothing(blank, taught, [], partial(calibrated, cases=judged), effort)
        base = _networks().quantized(new, taught, seed)
    elif steps != 0:
        effort = _networks().Effort(steps, seed, checkpoints)
        new = replace(_networks().fine_tuned(base, taught, [], effort), name="trained", path=None)
        base = _networks().quantized(new, taught, seed)
    model = fit_learned(base, judged, iterations, seed)
    where = f"{len(judged)} {'left-out' if held_out else 'training'} studies"
    errors = [_errors(each, judged) for each in (first, model) if each]
    for when, (distance, fraction) in zip(("before", "after")[-len(errors) :], errors, strict=True):
        print(
            f"On {where}, {when}: contours {distance:.2f} mm off, "
            f"ejection fraction {fraction:.1f} points off."
        )
    if errors[-1][0] > WORSE * errors[0][0] and not force:
        raise EdgeMRFError(
            f"The new model is worse on the {where}. To have it all the same, force it."
        )
    return model


def _errors(model: Model, cases: Sequence[Case]) -> tuple[float, float]:
    """The distance of the contours in mm, and the mean error of the ejection fraction.

    The structures' distances are pooled by their squares. One that a reader left as it was is 0 mm
    from the model that drew it, and a slight drift there must not outweigh what was corrected.
    """
    scores = evaluate_cases(cases, model).summary()
    distances = [
        v for name, v in scores.items() if name.endswith("_apd_mm") and isinstance(v, float)
    ]
    fraction = getattr(scores.get("ef_percent_error"), "mean_absolute", np.nan)
    return float(np.sqrt(np.mean(np.square(distances or np.inf)))), float(fraction)


def rebuild(
    data: PathLike, output: PathLike, steps: int | None, iterations: int, seed: int
) -> None:
    """Write the package's `models` folder, from `acdc/train` and `sunnybrook/train`."""
    acdc, sunnybrook = (
        [load() for load in find_cases(Path(data, name, "train"))]
        for name in ("acdc", "sunnybrook")
    )
    (taught, held_out), (others, others_held_out) = split(acdc), split(sunnybrook)
    networks = _networks()
    effort = networks.Effort(steps, seed, Path(output, "checkpoints"))
    blank = _blank("default", ACDC_LICENCE, tuple(STRUCTURES))
    default = networks.from_nothing(
        blank, taught, others, partial(calibrated, cases=held_out), effort
    )
    default = fit_learned(networks.quantized(default, taught, seed), held_out, iterations, seed)
    _write_shipped(default, output)
    tuned = replace(networks.fine_tuned(default, others, taught, effort), name="sunnybrook")
    tuned = networks.quantized(tuned, taught, seed)
    _write_shipped(fit_learned(tuned, others_held_out, iterations, seed), output)
    _write_shipped(fit_paper(sunnybrook, iterations, seed), output)


def _blank(name: str, licence: str, structures: tuple[str, ...]) -> Model:
    """A model that waits for its networks."""
    return Model(
        name, LEARNED_START, licence=licence, structures=structures, grid=GRID, heart_mm=HEART_MM
    )


def _write_shipped(model: Model, folder: PathLike) -> None:
    write_text(Path(folder, f"{model.name}.json"), model.description())
    for role, network in model.networks.items():
        with writing(Path(folder, shipped_file(model.name, role))) as draft:
            draft.write_bytes(network)


def split(cases: Sequence[Case], every: int = 7) -> tuple[list[Case], list[Case]]:
    """The cases to teach a network, and every so many, held out to fit θ and to validate."""
    held_out = list(cases[3::every])
    return [case for index, case in enumerate(cases) if index % every != 3], held_out


def fit_learned(model: Model, cases: Sequence[Case], iterations: int, seed: int) -> Model:
    """Search θ beside a network, keeping only the paper's features that help; then calibrate."""
    free = (*PAPER_FEATURES, "spatial") if len(cases) >= FEATURE_STUDIES else ("spatial",)
    return calibrated(_searched(model, cases, free, free, iterations, seed), cases)


def fit_paper(cases: Sequence[Case], iterations: int, seed: int) -> Model:
    """Learn μ(n), then search θ. The centres depend on θ, so each round finds them anew."""
    model = Model("paper", PAPER_START, learn_mu(cases), licence=OWN_LICENCE)
    for done in range(PAPER_ROUNDS):
        model = _searched(model, cases, PAPER_START, (), iterations // PAPER_ROUNDS, seed + done)
    return calibrated(model, cases)


def learn_mu(cases: Sequence[Case]) -> tuple[float, ...]:
    """Eq. 11: the mean step in labels onto each ray, over the endocardial contours."""
    steps = []
    for case in cases:
        pixel_mm = case.study.acquisition.pixel_mm
        for outline in (outline * pixel_mm for outline in case.drawn["endo"].values()):
            radii = contours.radii(outline, contours.centroid(outline), polar.DIRECTIONS)
            labels = polar.USUAL_GRID.label_of(radii)
            steps.append(labels - np.roll(labels, 1))
    return tuple(np.nanmean(steps, axis=0).round(4).tolist())


def _searched(
    model: Model,
    cases: Sequence[Case],
    free: Sequence[str] | dict[str, float],
    optional: Sequence[str],
    iterations: int,
    seed: int,
) -> Model:
    targets = []
    for case in cases:
        pipeline = Pipeline(case.study, model)
        edits = clicks_for(case, model)
        # θ has no say in which slices count, so only contours that the model draws are judged.
        try:
            kept = pipeline.run(model.theta, edits).coverage
        except NoVentricleError:
            continue
        walls = {
            name: {image: outline for image, outline in drawn.items() if kept[name][image] > 0.5}
            for name, drawn in case.drawn.items()
        }
        targets += targets_of(pipeline, edits, walls)
    if not targets:
        raise EdgeMRFError(
            "The trained network finds none of the labelled contours, so θ cannot be fitted. "
            "Train it for more steps."
        )
    with tqdm(desc=f"θ of {model.name}", total=iterations, mininterval=2) as bar:
        theta, before, after = fit(
            targets,
            model.theta,
            free,
            iterations,
            seed,
            lambda *_: bar.update(),
            optional,
        )
        bar.set_postfix_str(f"mean distance {before:.3f} mm, now {after:.3f} mm")
    return replace(model, theta=theta)


def _networks() -> ModuleType:
    try:
        from . import networks
    except ImportError as error:
        raise EdgeMRFError(f"Training a network needs the train extra: {error}.") from error
    return networks
