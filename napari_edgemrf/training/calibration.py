"""Fit how far a model's odds, evidence of quality and numbers can be believed.

Few studies are held out, so each fit leans towards what was known before it.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_expit

from ..analysis import intervals
from ..analysis.intervals import READER_SCATTER
from ..arrays import Array
from ..data.model import Calibration, Model
from ..data.work import in_step
from ..errors import NoVentricleError
from ..io.readers.labelled import Case
from ..result import Result
from ..segmentation import Pipeline, extent
from ..segmentation.assembly import log_odds
from ..segmentation.fitting import clicks_for
from ..segmentation.outline import Outline
from .evaluation import BAD_DICE, contour_dice, reference_indices

TEMPERATURE_PRIOR_SPREAD = 0.7
QUALITY_PRIOR_SPREAD = np.array([10.0, 3.0, 3.0])
PRIOR_STUDIES = 2


@dataclass(frozen=True)
class _Trial:
    case: Case
    outlines: Sequence[Outline]
    result: Result


def calibrated(model: Model, cases: Sequence[Case]) -> Model:
    """`model` with its `Calibration` fitted on cases, which its networks were best not taught."""
    trials = []
    for case in cases:
        pipeline = Pipeline(case.study, model, keep_costs=False)
        with suppress(NoVentricleError):
            result = pipeline.run(model.theta, clicks_for(case, model))
            trials.append(_Trial(case, pipeline.outlines, result))
    before = model.calibration
    temperature, quality = dict(before.temperature), dict(before.quality)
    for name in model.structures:
        if labelled := [trial for trial in trials if trial.case.drawn[name]]:
            if model.networks:
                temperature[name] = _temperature(labelled, name, temperature.get(name, 1))
            if any(name in outline.evidence for outline in labelled[0].outlines):
                quality[name] = _quality(labelled, name, quality.get(name, (0, 0, 0)))
    scatter = _scatter(trials) if model.networks else {}
    return replace(model, calibration=Calibration(temperature, quality, scatter))


def _temperature(trials: Sequence[_Trial], name: str, prior: float) -> float:
    """The one under which the experts' choice of slices is likeliest."""
    pairs = []
    for trial in trials:
        drawn, slices = trial.case.drawn[name], range(len(trial.outlines))
        for frame in sorted({t for t, _ in drawn} & set(trial.case.frames)):
            held = np.array([(frame, z) in drawn for z in slices])
            pairs.append((log_odds(trial.outlines, name)[[frame]], held))

    def surprise(log_temperature: float) -> float:
        total = 0.5 * ((log_temperature - np.log(prior)) / TEMPERATURE_PRIOR_SPREAD) ** 2
        for odds, held in pairs:
            bounded = np.clip(odds, -extent.SUREST, extent.SUREST)
            chance = extent.in_one_run(bounded / np.exp(log_temperature))[0]
            total -= np.log(np.where(held, chance, 1 - chance) + 1e-3).sum()
        return float(total)

    return round(float(np.exp(minimize_scalar(surprise, bounds=(-1, 2)).x)), 3)


def _quality(
    trials: Sequence[_Trial], name: str, prior: Sequence[float]
) -> tuple[float, float, float]:
    """A logistic regression, from the evidence of quality to whether a contour's Dice is good."""
    rows, outcomes = [], []
    for trial in trials:
        for (t, z), reference in trial.case.drawn[name].items():
            if name in (outline := trial.outlines[z]).evidence:
                dice = contour_dice(outline.points[name][t], reference, trial.case.study.shape[2:])
                rows.append(outline.evidence[name][t])
                outcomes.append(1 if dice >= BAD_DICE else -1)
    evidence = np.reshape(rows, (-1, 3)) * np.array(outcomes)[:, None]

    def surprise(weights: Array) -> float:
        leaning = 0.5 * (((weights - prior) / QUALITY_PRIOR_SPREAD) ** 2).sum()
        return float(leaning - log_expit(evidence @ weights).sum())

    first, second, third = minimize(surprise, np.array(prior, float)).x.round(3).tolist()
    return first, second, third


def _scatter(trials: Sequence[_Trial]) -> dict[str, float]:
    """The floor of each index's error, beside each study's own doubt, that is likeliest.

    A few studies' worth of two readers' scatter go in too.
    """
    rows: dict[str, list[tuple[float, float]]] = {
        name: [(prior, 0)] * PRIOR_STUDIES for name, prior in READER_SCATTER.items()
    }
    for trial in trials:
        ours, theirs = trial.result.indices(strain=False), reference_indices(trial.case)
        for name, own in intervals.doubt(in_step(trial.result), ours).items():
            if name in theirs and (found := getattr(ours, name)):
                unit = intervals.unit_of(name, found)
                rows[name].append(((found - theirs[name]) / unit, own / unit))

    def likeliest(errors: Array, doubts: Array) -> float:
        floors = np.abs(errors).max() * np.geomspace(0.01, 1, 200)[:, None]
        variance = floors**2 + doubts**2
        surprise = (errors**2 / variance + np.log(variance)).sum(axis=1)
        return round(float(floors[surprise.argmin(), 0]), 4)

    return {name: likeliest(*np.transpose(pairs)) for name, pairs in rows.items()}
