"""Which NIfTI files of a folder are which study: converters split one, and data sets add masks."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ...data.study import Study
from ...errors import EdgeMRFError, reading

_ENDING = r"\.nii(\.gz)?$"
_MASK = r"(^|[_.-])(gt|seg|segmentation|masks?|labels?)([_.-]|$)"
_LONG_AXIS, _SHORT_AXIS = r"(^|[_.-])(lax?|[234]ch|[hv]la)([_.-]|$)", r"(^|[_.-])sax?([_.-]|$)"
_WHOLE, _ONE_PHASE = r"[_.-](4d|cine)$", r"(^|[_.-])(ed|es|frame\d+)$"
_NAMES_A_PART = r"(^|[^a-z])(t|ph|phase|fr|frame|time|sl|slice|z)[_.-]?#"


def is_nifti(path: Path) -> bool:
    """Whether a file is named as NIfTI."""
    return bool(re.search(_ENDING, path.name, re.I))


def is_mask(path: Path) -> bool:
    """Whether a file is named as the labels of another."""
    return bool(re.search(_MASK, path.name, re.I))


def nifti_studies(paths: Iterable[Path]) -> dict[str, list[Path]]:
    """By name, the files of each short-axis study among some, in order."""
    stems = {
        path: re.sub(_ENDING, "", path.name, flags=re.I)
        for path in sorted(paths, key=_naturally)
        if is_nifti(path) and not is_mask(path) and not path.name.startswith(".")
    }
    if any(re.search(_SHORT_AXIS, stem, re.I) for stem in stems.values()):
        stems = {
            path: stem for path, stem in stems.items() if not re.search(_LONG_AXIS, stem, re.I)
        }
    phases = defaultdict(list)
    for path, stem in stems.items():
        if re.search(_ONE_PHASE, stem, re.I):
            phases[re.sub(_ONE_PHASE, "", stem, flags=re.I)].append(path)

    studies, numbered = {}, defaultdict(list)
    for path, stem in stems.items():
        if not re.search(_ONE_PHASE, stem, re.I):
            # A cine makes its own ED and ES files needless.
            phases.pop(stem, None)
            phases.pop(re.sub(_WHOLE, "", stem, flags=re.I), None)
            numbered[re.sub(r"\d+(?=\D*$)", "#", stem)].append(path)
    for pattern, family in numbered.items():
        if len(family) > 2 and _are_parts(family, bool(re.search(_NAMES_A_PART, pattern, re.I))):
            studies[re.sub(f"{_NAMES_A_PART}|[_.-]?#", "", pattern, flags=re.I) or "cine"] = family
        else:
            studies |= {stems[path]: [path] for path in family}
    return studies | {name or "cine": family for name, family in phases.items()}


def read_files(paths: list[Path]) -> Study:
    """Open one of `nifti_studies`, with the body size from ACDC's `Info.cfg` if there is one."""
    cfg = paths[0].with_name("Info.cfg")
    with reading(cfg, "text"):
        text = cfg.read_text("utf-8-sig") if cfg.exists() else ""
    pairs = re.findall(r"(\w+)\s*:\s*(\d+\.?\d*)\s", text.lower() + "\n")
    info = {key: float(value) or None for key, value in pairs}
    study = read_cine(*paths)
    return study.with_facts(height_cm=info.get("height"), weight_kg=info.get("weight"))


def read_cine(*paths: Path) -> Study:
    """Open a study's files, with the long-axis cines that are named like them as its views."""
    from .nifti import read_nifti

    study, subject = read_nifti(*paths), _subject(paths[0])
    if not re.search(_SHORT_AXIS, paths[0].name, re.I):
        return study
    for path in sorted(filter(is_nifti, paths[0].parent.iterdir())):
        if re.search(_LONG_AXIS, path.name, re.I) and _subject(path) == subject:
            with suppress(EdgeMRFError):  # a view that cannot be used must not refuse the study
                view = read_nifti(path)
                plane = view.acquisition.plane(0)
                if view.shape[1] == 1 and plane.lies_across(study.acquisition.plane(0)):
                    # The rest of a file's name may be the patient's.
                    view.name = "-".join(filter(_names_axis, _words(path)))
                    study.views[view.name] = view
    return study


def _words(path: Path) -> list[str]:
    return re.split(r"[_.-]", re.sub(_ENDING, "", path.name.lower()))


def _names_axis(word: str) -> bool:
    return bool(re.search(f"{_LONG_AXIS}|{_SHORT_AXIS}", word))


def _subject(path: Path) -> list[str]:
    return [word for word in _words(path) if not _names_axis(word)]


def _naturally(path: Path) -> list[Any]:
    return [
        int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", path.name.lower())
    ]


def _are_parts(family: list[Path], named_so: bool) -> bool:
    """Whether numbered files are the phases or the slices of one study, and not many patients.

    Unless their names say so, they must share an oblique plane, as no two patients do.
    """
    import nibabel

    try:
        with reading(family[0], "NIfTI"):
            first: Any = nibabel.load(family[0])
            is_slice, is_phase = first.shape[2:3] in ((), (1,)), np.prod(first.shape[3:]) == 1
            is_oblique = np.count_nonzero(np.abs(first.affine[:3, :3]) > 1e-3) > 5
            if not ((is_slice or is_phase) and (named_so or is_oblique)):
                return False
            shared = np.s_[:3, :2] if is_slice else np.s_[:3]
            others: Any = map(nibabel.load, family[1:])
            return all(
                other.shape == first.shape
                and np.allclose(other.affine[shared], first.affine[shared], atol=0.01)
                for other in others
            )
    except EdgeMRFError:
        return False
