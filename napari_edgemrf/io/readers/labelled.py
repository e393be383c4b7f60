"""Folders of studies with reference contours, in a data set's layout, or a lab's own results."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from ... import contours
from ...analysis.measurement import measure
from ...arrays import Array, PathLike
from ...data.structures import STRUCTURES, within
from ...data.study import Study
from ...data.work import Work
from ...errors import EdgeMRFError, reading
from .. import work_file
from ..images import with_images
from ..records import Record
from ..results_folder import RECORDS, ResultsFolder
from . import open_study

ACDC_LABELS = {"rv": 1, "epi": 2, "endo": 3}
Drawn = dict[tuple[int, int], Array]


@dataclass
class Case:
    """A study and its reference.

    Attributes
    ----------
    drawn : by structure, (point, 2) contours of (row, col), keyed by (frame, slice)
    masks : by frame, (slice, row, col) labels as `Result.labels` numbers them, if there are any
    insertions : the anterior and the inferior right-ventricular insertion point, as (2, 2)
    """

    study: Study
    layout: str
    drawn: dict[str, Drawn] = field(default_factory=lambda: {name: {} for name in STRUCTURES})
    masks: dict[int, Array] = field(default_factory=dict)
    insertions: Drawn = field(default_factory=dict)

    @property
    def frames(self) -> list[int]:
        """The frames that were outlined: not those with only a stray contour."""
        counts = np.bincount([frame for frame, _ in self.drawn["endo"]])
        return np.flatnonzero(counts >= counts.max() / 3).tolist()

    @staticmethod
    def drawn_in(work: Work) -> dict[str, Drawn]:
        """`drawn` for the contours of saved work that count for half or more at ED and ES."""
        frames, slices = work.acquisition.shape[:2]
        lags = work.lags or (0,) * slices
        images = [
            ((t + lags[z]) % frames, z) for t in measure(work).key_frames for z in range(slices)
        ]
        return {
            name: {
                at: work.of(name).outlines[at] for at in images if work.of(name).share[at] >= 0.5
            }
            for name in STRUCTURES
        }


def find_cases(folder: PathLike) -> list[Callable[[], Case]]:
    """A loader for each labelled study in or under `folder`, in order of name."""
    folder = Path(folder)
    if (folder / RECORDS).is_dir():
        return _accepted_cases(ResultsFolder(folder))
    loaders = [*_acdc_cases(folder), *_sunnybrook_cases(folder), *_york_cases(folder)]
    if not loaders:
        raise EdgeMRFError(f"{folder} holds no labelled study in Sunnybrook, ACDC or York layout.")
    return loaders


def _accepted_cases(folder: ResultsFolder) -> list[Callable[[], Case]]:
    def case_of(record: Record) -> Case:
        work = with_images(work_file.read(folder.work(record)))
        assert work.study
        work.study.name = record.study
        return Case(work.study, "results", Case.drawn_in(work))

    records = sorted((r for r in folder.records() if r.state == "accepted"), key=lambda r: r.study)
    if not records:
        raise EdgeMRFError(f"{folder.path} has no accepted study. Review some first.")
    return [partial(case_of, record) for record in records]


def _acdc_cases(root: Path) -> Iterator[Callable[[], Case]]:
    for folder in sorted({path.parent for path in root.rglob("*_frame*_gt.nii*")}):
        yield partial(_acdc, folder)


def _acdc(folder: Path) -> Case:
    from .nifti import read_nifti

    case = Case(open_study(folder), "acdc")
    labelled = sorted(folder.glob("[!.]*_frame*_gt.nii*"))
    for order, phase in enumerate(labelled):
        number = int(re.findall(r"_frame(\d+)", phase.name)[-1])
        frame = order if case.study.shape[0] == len(labelled) else number - 1
        labels = read_nifti(phase)
        masks = np.array([labels.read_slice(index)[0] for index in range(labels.shape[1])])
        known = [masks == number for number in ACDC_LABELS.values()]
        labels_of = [np.uint8(STRUCTURES[name].label) for name in ACDC_LABELS]
        case.masks[frame] = np.select(known, labels_of, np.uint8(0))
        for index, mask in enumerate(case.masks[frame]):
            for name, drawn in case.drawn.items():
                if (outline := contours.trace(enclosed(mask, name))) is not None:
                    drawn[frame, index] = outline
            endo = case.drawn["endo"].get((frame, index))
            if endo is not None and (ends := _insertions(mask, endo)) is not None:
                case.insertions[frame, index] = ends
    return case


def enclosed(labels: Array, name: str) -> Array:
    """The pixels of a label image that lie inside a structure's contour."""
    return np.isin(labels, [STRUCTURES[inner].label for inner in within(name)])


def _insertions(mask: Array, endo: Array) -> Array | None:
    """The ends of the right ventricle's contact with the myocardium.

    ACDC shows every heart from the apex, so the anterior end is the clockwise one.
    """
    from scipy.ndimage import binary_dilation

    near = binary_dilation(mask == STRUCTURES["epi"].label, np.ones((3, 3)))
    contact = np.argwhere(near & (mask == STRUCTURES["rv"].label))
    if len(contact) < 8:
        return None
    turns = (contact - contours.centroid(endo)) @ np.array([1j, 1])
    angles = np.angle(turns / turns.mean())
    return np.array(contact[[angles.argmax(), angles.argmin()]], float)


def _sunnybrook_cases(root: Path) -> Iterator[Callable[[], Case]]:
    def patient(folder: Path) -> str:
        # The official download drops the leading zero from some contour folders.
        return re.sub(r"-0+(?=\d)", "-", folder.name)

    image_folders: dict[str, Path] = {}
    # Where both lie side by side, the experts' contours are the reference.
    trees = {
        tree.parent: tree for kind in ("auto", "manual") for tree in root.rglob(f"contours-{kind}")
    }
    for folder, manual in sorted(trees.items()):
        if not any(folder.rglob("*.dcm")):
            others = (other for other in root.rglob("*/") if any(other.rglob("*.dcm")))
            image_folders = image_folders or {patient(other): other for other in others}
            if patient(folder) not in image_folders:
                raise EdgeMRFError(f"{manual} has no images of the same name under {root}.")
            folder = image_folders[patient(folder)]
        yield partial(_sunnybrook, folder, manual)


def _sunnybrook(folder: Path, manual: Path) -> Case:
    case = Case(open_study(folder), "sunnybrook")
    places = {image.instance: place for place, image in case.study.sources.items()}
    for path in sorted(manual.rglob("*contour-*.txt")):
        match = re.search(r"-(\d+)-([io])contour", path.name)
        if match and int(match[1]) in places:
            with reading(path, "a contour"):
                points = np.loadtxt(path, ndmin=2, encoding="utf-8-sig")[:, [1, 0]]
            case.drawn["endo" if match[2] == "i" else "epi"][places[int(match[1])]] = points
    if not case.drawn["endo"]:
        raise EdgeMRFError(f"{manual} has no endocardial contour for the images in {folder}.")
    return case


def _york_cases(root: Path) -> Iterator[Callable[[], Case]]:
    images = {path.name: path for path in root.rglob("sol_yxzt_pat*.mat")}
    for path in sorted(root.rglob("manual_seg_32points_pat*.mat")):
        if (name := path.name.replace("manual_seg_32points", "sol_yxzt")) in images:
            yield partial(_york, images[name], path)


def _york(images: Path, manual: Path) -> Case:
    from scipy.io import loadmat

    case = Case(open_study(images), "york")
    with reading(manual, "York's contours"):
        for (index, frame), cell in np.ndenumerate(loadmat(manual)["manual_seg_32points"]):
            if cell.shape == (65, 2):
                points = cell[:, ::-1].astype(float) - 1
                case.drawn["endo"][frame, index] = points[:32]
                case.drawn["epi"][frame, index] = points[33:]
    return case
