"""Score a model on a labelled folder, by each data set's own protocol."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from .. import contours
from ..analysis import metrics, regional
from ..analysis.indices import MYOCARDIUM_G_PER_ML, slab_thickness
from ..analysis.metrics import Agreement
from ..arrays import Array, PathLike
from ..data.model import Model, Theta
from ..data.structures import STRUCTURES
from ..errors import NoVentricleError
from ..io.model_file import load_model
from ..io.readers.labelled import ACDC_CAVITY, ACDC_MYOCARDIUM, Case, find_cases
from ..result import Result
from ..segmentation import Progress, segment
from ..segmentation.fitting import clicks_for

GOOD_APD_MM = 5.0
BAD_DICE = 0.85


@dataclass
class Evaluation:
    """Scores by study. A name that ends in `_error` is ours less the reference."""

    studies: dict[str, dict[str, float]] = field(default_factory=dict)
    confidences: list[tuple[float, bool]] = field(default_factory=list, repr=False)
    not_found: list[str] = field(default_factory=list)

    def summary(self) -> dict[str, float | Agreement]:
        """The mean of each score over studies, and the agreement of each index."""
        columns = defaultdict(list)
        for scores in self.studies.values():
            for name, value in scores.items():
                columns[name].append(value)
        summary: dict[str, float | Agreement] = {
            name: Agreement.of(np.array(v)) if name.endswith("_error") else float(np.mean(v))
            for name, v in columns.items()
        }
        if self.confidences:
            confidence, right = map(np.array, zip(*self.confidences, strict=True))
            summary["confidence_auroc"] = metrics.auroc(confidence, right)
        return summary

    def __str__(self) -> str:
        lines = [f"{'studies':28}{len(self.studies)}"]
        lines += [f"{'no ventricle found':28}{name}" for name in self.not_found]
        for name, value in self.summary().items():
            lines.append(f"{name:28}{value:{'.3f' if isinstance(value, float) else ''}}")
        return "\n".join(lines)


def evaluate(
    folder: PathLike,
    model: Model | PathLike = "default",
    theta: Theta | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Segment and score each study of a folder in Sunnybrook, ACDC or York layout.

    A model without networks gets one click a slice, as in the paper. Others get none.
    """
    loaders = find_cases(folder)

    def cases() -> Iterable[Case]:
        for done, load in enumerate(loaders, 1):
            yield load()
            if progress:
                progress(done, len(loaders))

    return evaluate_cases(cases(), load_model(model), theta)


def evaluate_cases(cases: Iterable[Case], model: Model, theta: Theta | None = None) -> Evaluation:
    """`evaluate` on cases that are already open."""
    evaluation = Evaluation()
    for case in cases:
        result = None
        with suppress(NoVentricleError):
            result = segment(case.study, model=model, theta=theta, edits=clicks_for(case, model))
        scores = contour_scores(case, result, 2 if model.networks else 1)
        if result is None:
            evaluation.not_found.append(case.study.name)
        elif model.networks:
            scores |= _volume_scores(case, result) | _regional_scores(case, result)
            evaluation.confidences += [
                (float(result.confidence[image]), right) for image, right in verdicts(case, result)
            ]
        name = case.study.name
        evaluation.studies[name if name not in evaluation.studies else str(case.study.path)] = (
            scores
        )
    return evaluation


def contour_dice(found: Array, reference: Array, shape: tuple[int, ...]) -> float:
    """The Dice of two filled contours on the pixel grid."""
    return metrics.dice(contours.fill(found, shape), contours.fill(reference, shape))


def contour_scores(case: Case, result: Result | None, walls: int) -> dict[str, float]:
    """Sunnybrook's protocol. A contour that the reference has and we lack is bad, with Dice 0."""
    scores = {}
    for wall in list(STRUCTURES)[:walls]:
        dices, good = [], []
        for image, reference in getattr(case, wall).items():
            if result is None or not contours.exists(found := getattr(result, wall)[image]):
                dices.append(0.0)
                continue
            dices.append(contour_dice(found, reference, case.study.shape[2:]))
            pair = found * result.pixel_mm, reference * result.pixel_mm
            if (apd := metrics.mean_distance(*pair)) < GOOD_APD_MM:
                good.append((dices[-1], apd, metrics.hausdorff(*pair)))
        if dices:
            scores[f"{wall}_dice_all"] = float(np.mean(dices))
            scores[f"{wall}_good_percent"] = 100 * len(good) / len(dices)
        if good:
            names = f"{wall}_dice_good", f"{wall}_apd_mm", f"{wall}_hausdorff_mm"
            scores |= dict(zip(names, np.mean(good, axis=0).tolist(), strict=True))
    return scores


def verdicts(case: Case, result: Result) -> list[tuple[tuple[int, int], bool]]:
    """For each image of the outlined frames: whether its contour, or its absence, is right."""
    judged = []
    for image in ((t, z) for t in case.frames for z in range(case.study.shape[1])):
        found = result.endo[image]
        right = image not in case.endo and not contours.exists(found)
        if image in case.endo:
            right = contour_dice(found, case.endo[image], case.study.shape[2:]) >= BAD_DICE
        judged.append((image, bool(right)))
    return judged


def _reference_volumes(case: Case, pixel_mm2: float) -> dict[int, Array]:
    """By frame, the ml inside the endocardium and the epicardium; NaN for a wall not drawn."""
    volumes = {}
    for t in case.frames:
        if t in case.masks:
            inside = case.masks[t] == ACDC_CAVITY, case.masks[t] >= ACDC_MYOCARDIUM
            areas = np.sum(inside, axis=(2, 3), dtype=float)
        else:
            areas = np.zeros((2, case.study.shape[1]))
            for wall, drawn in enumerate((case.endo, case.epi)):
                for z in (z for frame, z in drawn if frame == t):
                    areas[wall, z] = contours.area(drawn[t, z])
        totals = areas @ slab_thickness(case.study.acquisition) * pixel_mm2 / 1000
        volumes[t] = np.where(totals > 0, totals, np.nan)
    return volumes


def _volume_scores(case: Case, result: Result) -> dict[str, float]:
    volumes = _reference_volumes(case, float(result.pixel_mm.prod()))
    es, *_, ed = 2 * sorted(volumes, key=lambda t: volumes[t][0])
    scores = {}
    for phase, t in {"ed": ed, "es": es}.items():
        if t in case.masks:
            labels, masks = result.labels(t), case.masks[t]
            scores[f"cavity_dice_{phase}"] = metrics.dice(
                labels == STRUCTURES["endo"].label, masks == ACDC_CAVITY
            )
            scores[f"myocardium_dice_{phase}"] = metrics.dice(
                labels == STRUCTURES["epi"].label, masks == ACDC_MYOCARDIUM
            )
    ours, (edv, whole), esv = result.indices(), volumes[ed], volumes[es][0]
    theirs = {"ef_percent": 100 * (1 - esv / edv), "edv_ml": edv, "esv_ml": esv}
    theirs["mass_g"] = MYOCARDIUM_G_PER_ML * (whole - edv)
    for name, value in theirs.items() if ed != es else ():
        if getattr(ours, name) is not None and np.isfinite(value):
            scores[f"{name}_error"] = float(getattr(ours, name) - value)
    frames = case.study.shape[0]
    for name, frame in {"ed_frame": ed, "es_frame": es}.items():
        if result.acquisition.cyclic and (found := getattr(ours, name)) is not None:
            scores[f"{name}_error"] = (found - frame + frames // 2) % frames - frames // 2
    return scores


def _regional_scores(case: Case, result: Result) -> dict[str, float]:
    """The insertion point and the thickness of the segments at ED, where the labels show them."""
    ours, ed = result.segments(), result.key_frames[0]
    turns = [
        ((points - contours.centroid(case.endo[image])) * result.pixel_mm) @ np.array([1j, 1])
        for image, points in case.insertions.items()
        if image[0] == ed
    ]
    if not turns or ours is None or result.orientation is None:
        return {}
    anterior = float(np.angle(np.mean([turn[0] / abs(turn[0]) for turn in turns])))
    walls = np.full((2, case.study.shape[1], 128, 2), np.nan)
    for wall, drawn in enumerate((case.endo, case.epi)):
        for z in (z for t, z in drawn if t == ed):
            walls[wall, z] = contours.resample(drawn[ed, z] * result.pixel_mm, 128)
    # Only ACDC labels the right ventricle, and it is stored base first, as seen from the apex.
    theirs = regional.segment_thickness(
        walls[0], walls[1], regional.Orientation(True, anterior, -1)
    )
    missed = np.angle(np.exp(1j * (result.orientation.anterior - anterior)), deg=True)
    return {
        "insertion_degrees_error": float(missed),
        "segment_thickness_off_mm": float(np.abs(ours.ed_thickness_mm - theirs).mean()),
    }
