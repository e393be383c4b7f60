"""Files in, a `Study` out."""

import re
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ...arrays import PathLike
from ...data.acquisition import Spacing
from ...data.checking import checking_arguments
from ...data.study import Study
from ...errors import FileError
from .array_files import read_npy, read_ome_zarr, read_tiff, read_york, study_from_array
from .dicom_files import is_dicom
from .nifti_folders import is_mask, is_nifti, nifti_studies, read_cine, read_files

__all__ = ["holds_dicom", "is_study_file", "open_study", "study_from_array", "study_name"]


READERS: dict[str, Callable[[Path], Study]] = {
    ".nii": read_cine,
    ".nii.gz": read_cine,
    ".mat": read_york,
    ".npy": read_npy,
    ".tif": read_tiff,
    ".tiff": read_tiff,
    ".zarr": read_ome_zarr,
}


@checking_arguments
def open_study(
    path: PathLike,
    *,
    series: str | int | None = None,
    spacing: Spacing | None = None,
    height_cm: float | None = None,
    weight_kg: float | None = None,
) -> Study:
    """Open a short-axis cine. Pixels load when they are needed.

    Parameters
    ----------
    path : a DICOM folder, zip, DICOMDIR or multi-frame file; a folder of NIfTI parts; or a NIfTI,
        TIFF, OME-Zarr, `.npy` or York `.mat` file
    series : the DICOM series to take if there are several stacks, or a list such as "5,6,7"
    spacing : (slice, row, col) in mm, in place of what the file says
    height_cm, weight_kg : for values per body surface area, in place of what the file says

    Examples
    --------
    >>> study = em.open_study("scans/p01", height_cm=175, weight_kg=70)
    """
    path = Path(path).expanduser()
    series = None if series is None else str(series)
    try:
        path.stat()
    except OSError as error:
        raise FileError(path, f"cannot be opened: {error.strerror}.") from error
    study = _read(path, series)
    study.name, study.path, study.series = study_name(path), path.absolute(), series
    return study.with_facts(spacing=spacing, height_cm=height_cm, weight_kg=weight_kg)


def study_name(path: Path) -> str:
    """What the user called a study: its file or folder, without the format's ending."""
    path = Path(path).resolve() if path.name in ("", "..") else path.absolute()
    if path.name.upper() in ("DICOMDIR", "DICOM", "SA.NII.GZ", "SA.NII"):
        path = path.parent
    ending = r"(\.ome)?\.(nii|nii\.gz|mat|npy|tiff?|zarr|zip|dcm)$"
    return re.sub(ending, "", path.name, flags=re.I) or "study"


def is_study_file(path: Path) -> bool:
    """Whether `path` is named as a whole study in one file, and not as labels for one."""
    name = path.name.lower()
    is_labels = is_mask(path) if is_nifti(path) else name.startswith("manual_seg")
    return name.endswith((*READERS, ".zip")) and not is_labels and not name.startswith(".")


def _read(path: Path, series: str | None) -> Study:
    for ending, reader in READERS.items():
        if path.name.lower().endswith(ending):
            return reader(path)
    if path.is_dir():
        entries = [entry for entry in path.iterdir() if not entry.name.startswith(".")]
        files = [entry for entry in entries if is_study_file(entry) and not is_nifti(entry)]
        studies = nifti_studies(entries)
        if series in studies:
            return read_files(studies[series])
        if len(studies) + len(files) == 1 and not any(map(holds_dicom, set(entries) - {*files})):
            return _read(files[0], series) if files else read_files(*studies.values())
    from .dicom import read_dicom

    return read_dicom(path.parent if path.name.upper() == "DICOMDIR" else path, series)


def holds_dicom(path: Path) -> bool:
    """Whether a file is DICOM, or a folder has such files among its first."""
    for file in islice(filter(Path.is_file, path.rglob("*") if path.is_dir() else [path]), 30):
        with suppress(OSError), file.open("rb") as stream:
            if is_dicom(stream.read(132)):
                return True
    return False
