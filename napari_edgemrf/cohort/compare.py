"""Agreement between two readings of a cohort: results folders, or a folder of experts' labels."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import astuple, dataclass, fields
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..analysis import metrics
from ..analysis.indices import LABELS, MAIN
from ..analysis.metrics import Agreement
from ..arrays import Array, PathLike
from ..data.checking import checking_arguments
from ..data.structures import STRUCTURES
from ..errors import EdgeMRFError
from ..io.atomic import write_text, writing
from ..io.exports.pages import render
from ..io.readers.labelled import Case, Drawn, find_cases
from ..io.results_folder import RECORDS, ResultsFolder
from ..io.summary import write_table
from ..plots import figures
from ..result import load
from ..training.evaluation import contour_dice, reference_indices

COMPARED = [
    name for name in LABELS if not any(end in name for end in ("_low_", "_high_", "_frame"))
]
LARGEST = 10


@dataclass(frozen=True)
class _Reading:
    """One side's view of a study. `outlines` gives its contours and the size of a pixel."""

    name: str
    indices: dict[str, Any]
    outlines: Callable[[], tuple[dict[str, Drawn], Array]]
    report: Path | None = None


@checking_arguments
def compare(
    first: PathLike, second: PathLike, plot: PathLike | None = None
) -> dict[str, Agreement]:
    """By index, the agreement of second less first, for the studies that both folders hold.

    Either may be a results folder or a labelled one. Studies are paired by their images; failed
    and excluded ones are left out. With `plot`, also writes the Bland-Altman plots as that picture,
    and beside it a table and a page, which add each structure's Dice and contour distance.

    Examples
    --------
    >>> em.compare("results", "second-reader")["ef_percent"].icc  # doctest: +SKIP
    """
    ours, theirs = _readings(first), _readings(second)
    studies = [(ours[key], theirs[key]) for key in sorted(ours.keys() & theirs.keys())]
    pairs = {}
    for name in COMPARED:
        values = np.array([[side.indices.get(name) for side in pair] for pair in studies], float)
        if np.isfinite(values := values.reshape(-1, 2)).all(axis=1).any():
            pairs[name] = values
    if not pairs:
        raise EdgeMRFError(f"{first} and {second} have no measured study in common.")
    known = {name: values[np.isfinite(values).all(axis=1)].T for name, values in pairs.items()}
    agreements = {name: Agreement.between(*values) for name, values in known.items()}
    if plot is not None:
        _write_plot(Path(plot), known, agreements)
        _write_tables(Path(plot), studies, pairs, agreements)
    return agreements


def _readings(path: PathLike) -> dict[tuple[str, int], _Reading]:
    copies: Counter[str] = Counter()
    found = {}
    for digest, reading in (_saved if Path(path, RECORDS).is_dir() else _labelled)(path):
        found[digest, copies[digest]] = reading
        copies[digest] += 1
    return found


def _saved(path: PathLike) -> Iterator[tuple[str, _Reading]]:
    def outlines(file: Path) -> tuple[dict[str, Drawn], Array]:
        result = load(file)
        return Case.drawn_in(result), result.pixel_mm

    folder = ResultsFolder.existing(path)
    for record in sorted(folder.records(), key=lambda record: record.study):
        if record.state not in ("failed", "excluded"):
            work = folder.work(record)
            report = work.with_name("report.html")
            reading = _Reading(record.study, record.values, partial(outlines, work), report)
            yield record.images, reading


def _labelled(path: PathLike) -> Iterator[tuple[str, _Reading]]:
    def outlines(load_case: Callable[[], Case]) -> tuple[dict[str, Drawn], Array]:
        case = load_case()
        drawn = {
            name: {image: outline for image, outline in each.items() if image[0] in case.frames}
            for name, each in case.drawn.items()
        }
        return drawn, case.study.acquisition.pixel_mm

    for load_case in find_cases(path):
        case = load_case()
        reading = _Reading(case.study.name, reference_indices(case), partial(outlines, load_case))
        yield case.study.digest, reading


def _overlaps(first: _Reading, second: _Reading) -> dict[str, float]:
    """Each structure's mean Dice and distance, over the images on which both sides have it."""
    (ours, pixel_mm), (theirs, _) = first.outlines(), second.outlines()
    found = {}
    for name in STRUCTURES:
        scores: list[tuple[float, float]] = []
        for image in ours[name].keys() & theirs[name].keys():
            one, other = ours[name][image], theirs[name][image]
            shape = tuple(np.vstack([one, other]).max(axis=0).astype(int).clip(0) + 2)
            apart = [
                metrics.mean_distance(a * pixel_mm, b * pixel_mm)
                for a, b in [(one, other), (other, one)]
            ]
            scores.append((contour_dice(one, other, shape), sum(apart) / 2))
        if scores:
            found[f"{name}_dice"], found[f"{name}_distance_mm"] = np.mean(scores, axis=0).tolist()
    return found


def _draw(name: str, values: Array, found: Agreement, ax: Any) -> None:
    lines, label = (found.bias, found.lower, found.upper), "{} ({})".format(*LABELS[name])
    figures.bland_altman(values[0], values[1], lines, label, ax)


def _write_plot(path: Path, known: dict[str, Array], agreements: dict[str, Agreement]) -> None:
    from matplotlib.figure import Figure

    shown = [name for name in MAIN if name in known] or list(known)[:1]
    figure = Figure((3.6 * len(shown), 3.4), layout="constrained")
    for place, name in enumerate(shown, 1):
        _draw(name, known[name], agreements[name], figure.add_subplot(1, len(shown), place))
    with writing(path) as draft:
        if draft.suffix[1:].lower() not in figure.canvas.get_supported_filetypes():
            raise EdgeMRFError(f"Name the plot with .png, .svg or .pdf, not {draft.name}.")
        figure.savefig(draft, dpi=130)


def _write_tables(
    plot: Path,
    studies: list[tuple[_Reading, _Reading]],
    pairs: dict[str, Array],
    agreements: dict[str, Agreement],
) -> None:
    each = [_overlaps(*pair) for pair in studies]
    names = dict.fromkeys(name for scores in each for name in scores)
    overlaps = {name: [scores[name] for scores in each if name in scores] for name in names}
    titles = [spec.name for spec in fields(Agreement)]
    rows: list[list[object]] = [[name, *astuple(found), None] for name, found in agreements.items()]
    rows += [
        [name, len(v), *[None] * (len(titles) - 1), float(np.mean(v))]
        for name, v in overlaps.items()
    ]
    write_table(plot.with_suffix(".csv"), ["measure", *titles, "mean"], rows)

    def link(side: _Reading) -> str | None:
        if side.report is None:
            return None
        return Path(os.path.relpath(side.report, plot.absolute().parent)).as_posix()

    largest, plots = {}, {}
    for name in (name for name in MAIN if name in pairs):
        apart = np.nan_to_num(np.abs(np.diff(pairs[name])[:, 0]))
        order = [at for at in np.argsort(-apart)[:LARGEST] if apart[at]]
        largest[name] = [
            [
                (side.name, link(side), value)
                for side, value in zip(studies[at], pairs[name][at], strict=True)
            ]
            for at in order
        ]
        plots[name] = figures.as_svg(partial(_draw, name, pairs[name].T, agreements[name]))
    facts = {"agreements": agreements, "overlaps": overlaps, "largest": largest, "plots": plots}
    write_text(
        plot.with_suffix(".html"), render("agreement", **facts, labels=LABELS, count=len(studies))
    )
