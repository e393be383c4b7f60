"""Score a model on a labelled folder, by each data set's own protocol."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from .. import contours
from ..analysis import metrics, regional
from ..analysis.indices import Indices, interval_names
from ..analysis.metrics import Agreement
from ..analysis.volumes import MIN_SLICES, MYOCARDIUM_G_PER_ML, ml_per_pixel
from ..arrays import Array, PathLike
from ..data.model import Model, Theta
from ..data.structures import STRUCTURES
from ..data.work import Orientation
from ..errors import NoVentricleError
from ..io.model_file import load_model
from ..io.readers.labelled import Case, enclosed, find_cases
from ..result import Result
from ..segmentation import Progress, segment
from ..segmentation.fitting import clicks_for

GOOD_APD_MM = 5.0
BAD_DICE = 0.85
REGIONS = {"endo": "cavity", "epi": "myocardium", "rv": "rv"}


@dataclass
class Evaluation:
    """Scores by study. A name that ends in `_error` is ours less the reference.

    What the model does not give counts as 0, so a refused study lowers the means.
    """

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

    Examples
    --------
    >>> print(em.evaluate("held-out", "mine.edgemodel"))  # doctest: +SKIP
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
        name = case.study.name
        try:
            result = segment(case.study, model=model, theta=theta, edits=clicks_for(case, model))
        except NoVentricleError:
            result = None
            evaluation.not_found.append(name)
        scores = contour_scores(case, result, model.structures)
        if model.networks:
            scores |= _overlap_scores(case, result, model) | _index_scores(case, result, model)
        if result and model.networks:
            scores |= _regional_scores(case, result) | {"ok_percent": 100 * (result.status == "ok")}
            evaluation.confidences += [
                (float(result.confidence[image]), right)
                for image, right in verdicts(case, result, "endo")
            ]
        key = name if name not in evaluation.studies else str(case.study.path)
        evaluation.studies[key] = scores
    return evaluation


def contour_dice(found: Array, reference: Array, shape: tuple[int, ...]) -> float:
    """The Dice of two filled contours on the pixel grid."""
    return metrics.dice(contours.fill(found, shape), contours.fill(reference, shape))


def contour_scores(
    case: Case, result: Result | None, structures: Iterable[str]
) -> dict[str, float]:
    """Sunnybrook's protocol. A contour that the reference has and we lack is bad, with Dice 0."""
    scores = {}
    for wall in structures:
        dices, good = [], []
        for image, reference in case.drawn[wall].items():
            if result is None or not contours.exists(found := result.of(wall).points[image]):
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


def verdicts(case: Case, result: Result, name: str) -> list[tuple[tuple[int, int], bool]]:
    """For each image of the outlined frames: whether its contour, or its absence, is right."""
    judged, drawn = [], case.drawn[name]
    for image in ((t, z) for t in case.frames for z in range(case.study.shape[1])):
        found = result.of(name).points[image]
        right = image not in drawn and not contours.exists(found)
        if image in drawn:
            right = contour_dice(found, drawn[image], case.study.shape[2:]) >= BAD_DICE
        judged.append((image, bool(right)))
    return judged


def reference_indices(case: Case) -> dict[str, float]:
    """The indices that the reference gives, with its ED and ES. It may give none."""
    volumes = {name: {t: _volume_ml(case, name, t) for t in case.frames} for name in STRUCTURES}
    by_size = sorted(case.frames, key=volumes["endo"].__getitem__)
    es, ed = by_size[0], by_size[-1]
    if ed == es:
        return {}
    known: dict[str, float] = {"ed_frame": ed, "es_frame": es}
    for name, prefix in [("endo", ""), ("rv", "rv_")]:
        if (edv := volumes[name][ed]) and (esv := volumes[name][es]):
            known[f"{prefix}ef_percent"] = 100 * (1 - esv / edv)
            known |= {f"{prefix}edv_ml": edv, f"{prefix}esv_ml": esv, f"{prefix}sv_ml": edv - esv}
    if volumes["epi"][ed]:
        known["mass_g"] = MYOCARDIUM_G_PER_ML * (volumes["epi"][ed] - volumes["endo"][ed])
    return {k: v for k, v in known.items() if case.study.spacing or not k.endswith(("_ml", "_g"))}


def _volume_ml(case: Case, name: str, frame: int) -> float:
    if frame in case.masks:
        areas = enclosed(case.masks[frame], name).sum(axis=(1, 2))
    else:
        drawn = [case.drawn[name].get((frame, z)) for z in range(case.study.shape[1])]
        areas = np.array([0 if each is None else contours.area(each) for each in drawn])
    return float(areas @ ml_per_pixel(case.study.acquisition))


def _overlap_scores(case: Case, result: Result | None, model: Model) -> dict[str, float]:
    """ACDC's protocol: 3D Dice at ED and at ES."""
    scores, known = {}, reference_indices(case)
    for phase in ("ed", "es"):
        if (frame := int(known.get(f"{phase}_frame", case.frames[0]))) in case.masks:
            theirs = case.masks[frame]
            ours = result.labels(frame) if result else np.zeros_like(theirs)
            for name in (name for name in model.structures if case.drawn[name]):
                label = STRUCTURES[name].label
                scores[f"{REGIONS[name]}_dice_{phase}"] = metrics.dice(
                    ours == label, theirs == label
                )
    return scores


def _index_scores(case: Case, result: Result | None, model: Model) -> dict[str, float]:
    frames, slices = case.study.shape[:2]
    ours, scores = result.indices(strain=False) if result else Indices(), {}
    for name, theirs in reference_indices(case).items():
        found = getattr(ours, name)
        if name.endswith("_frame"):
            if case.study.acquisition.cyclic and found is not None:
                scores[f"{name}_error"] = (found - theirs + frames // 2) % frames - frames // 2
        elif slices >= MIN_SLICES and ("rv" in model.structures or not name.startswith("rv_")):
            scores[f"{name}_error"] = float((found or 0) - theirs)
            low, high = (getattr(ours, end) for end in interval_names(name))
            stem = name.rpartition("_")[0]
            scores[f"{stem}_in_interval_percent"] = 100.0 * (
                low is not None and low <= theirs <= high
            )
            scores |= {} if low is None else {f"{stem}_interval_width": high - low}
    return scores


def _regional_scores(case: Case, result: Result) -> dict[str, float]:
    """The insertion point and the thickness of the segments at ED, where the labels show them."""
    ours, ed = result.segments(), result.key_frames[0]
    turns = [
        ((points - contours.centroid(case.drawn["endo"][image])) * result.pixel_mm)
        @ np.array([1j, 1])
        for image, points in case.insertions.items()
        if image[0] == ed
    ]
    if not turns or ours is None or result.orientation is None:
        return {}
    anterior = float(np.angle(np.mean([turn[0] / abs(turn[0]) for turn in turns])))
    walls = np.full((2, case.study.shape[1], 128, 2), np.nan)
    for wall, drawn in enumerate((case.drawn["endo"], case.drawn["epi"])):
        for z in (z for t, z in drawn if t == ed):
            walls[wall, z] = contours.resample(drawn[ed, z] * result.pixel_mm, 128)
    # Only ACDC labels the right ventricle, and it is stored base first, as seen from the apex.
    theirs = regional.segment_thickness(walls[0], walls[1], Orientation(True, anterior, -1))
    missed = np.angle(np.exp(1j * (result.orientation.anterior - anterior)), deg=True)
    return {
        "insertion_degrees_error": float(missed),
        "segment_thickness_off_mm": float(np.abs(ours.ed_thickness_mm - theirs).mean()),
    }
