"""From a folder or a zip of files to one plain record for each DICOM image."""

import io
import os
import struct
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import pydicom
from pydicom.dataset import Dataset

from ...data.acquisition import check_shape
from ...errors import FileError, one_line, reading

MAX_FILES = 300_000
MAX_ZIP_BYTES = 32 * 2**30
MAX_MEMBER_BYTES = 4 * 2**30
HEADER_BYTES = 64 * 2**20

File = Path | zipfile.Path


@dataclass(frozen=True)
class Header:
    """What the reader needs of one image, which may be one frame of a multi-frame file."""

    file: File
    frame: int | None
    uid: str
    sop_class: str
    exam: str
    series_uid: str
    series: int
    description: str
    kind: frozenset[str]
    size: tuple[int, int]
    pixel_mm: tuple[float, ...] | None
    thickness_mm: float | None
    position: tuple[float, ...] | None
    orientation: tuple[float, ...] | None
    trigger_ms: float | None
    beat_ms: float | None
    phase: int | None
    instance: int
    acquisition: int
    acquired: str
    rescale: tuple[float, float]
    dtype: str
    height_cm: float | None
    weight_kg: float | None


def read_headers(path: Path) -> tuple[list[Header], list[FileError]]:
    """The images under `path`, each once, and the error of each damaged DICOM file."""
    found: dict[object, Header] = {}
    damaged = []
    with warnings.catch_warnings():
        # Scanners bend the standard in many fields that we never read.
        warnings.filterwarnings("ignore", module="pydicom")
        for file in _files(path):
            try:
                with reading(file, "DICOM"):
                    for image in _file_headers(file):
                        key = (image.uid, image.frame, image.position, image.instance)
                        found.setdefault((*key, image.trigger_ms), image)
            except FileError as error:
                damaged.append(error)
    return list(found.values()), damaged


def open_file(file: File) -> IO[bytes]:
    """A seekable stream of a file on disk or in a zip."""
    return file.open("rb") if isinstance(file, Path) else io.BytesIO(file.read_bytes())


def _files(path: Path) -> list[File]:
    files: list[File] = []
    if path.is_dir():
        visited = set()
        for folder, subfolders, names in os.walk(path, followlinks=True):
            visited.add(os.path.realpath(folder))
            subfolders[:] = [
                name for name in subfolders if os.path.realpath(Path(folder, name)) not in visited
            ]
            files += (file for name in names if (file := Path(folder, name)).is_file())
            if len(files) > MAX_FILES:
                break
    elif path.suffix.lower() == ".zip":
        with reading(path, "a zip archive"):
            root = zipfile.Path(path)
        members = [member for member in root.root.infolist() if not member.is_dir()]
        sizes = [member.file_size for member in members]
        if sum(sizes) > MAX_ZIP_BYTES or max(sizes, default=0) > MAX_MEMBER_BYTES:
            raise FileError(
                path,
                f"claims to unpack to {sum(sizes) / 2**30:.0f} GiB; the limit is "
                f"{MAX_ZIP_BYTES >> 30} GiB, and {MAX_MEMBER_BYTES >> 30} GiB a file.",
            )
        files += (zipfile.Path(root.root, member.filename) for member in members)
    else:
        files.append(path)
    if len(files) > MAX_FILES:
        raise FileError(path, f"holds more than {MAX_FILES:,} files, the limit for one study.")
    return sorted(files, key=str)


def _file_headers(file: File) -> Iterator[Header]:
    with file.open("rb") as source:
        start = source.read(132)
        # Old archives leave out the preamble and start at once with group 2 or 8.
        if start[128:] != b"DICM" and start[:2] not in (b"\x02\x00", b"\x08\x00"):
            if file.name.lower().endswith((".dcm", ".ima")) and not file.name.startswith("._"):
                raise ValueError("it is empty, truncated or of another format")
            return
        source.seek(0)
        stream = source if isinstance(file, Path) else io.BytesIO(source.read(HEADER_BYTES))
        dataset = pydicom.dcmread(stream, stop_before_pixels=True, force=True)
        pixels_follow = len(stream.read(8)) == 8
    if not pixels_follow or "Rows" not in dataset:
        sop_class = dataset.file_meta.get("MediaStorageSOPClassUID")
        deflated = "Deflated" in getattr(dataset.file_meta.get("TransferSyntaxUID"), "name", "")
        if not (deflated and "Rows" in dataset):
            if start[128:] == b"DICM" and (not sop_class or "MR Image" in sop_class.name):
                raise ValueError("it is truncated before its pixels")
            return
    if dataset.get("SamplesPerPixel", 1) != 1 or dataset.get("Modality") == "SEG":
        return
    count = int(dataset.get("NumberOfFrames") or 1)
    if min(dataset.Rows, dataset.Columns) < 16:
        return
    check_shape((1, 1, dataset.Rows, dataset.Columns), file)
    if count > MAX_FILES:
        raise ValueError(f"it claims {count:,} images, and the limit is {MAX_FILES:,}")
    if "PerFrameFunctionalGroupsSequence" in dataset:
        shared = _flatten(dataset.get("SharedFunctionalGroupsSequence") or [])
        for frame, groups in enumerate(dataset.PerFrameFunctionalGroupsSequence):
            yield _header(file, frame if count > 1 else None, dataset, shared | _flatten([groups]))
    elif count == 1:
        yield _header(file, None, dataset, {})
    else:
        yield from (_header(file, frame, dataset, {}) for frame in range(count))


def _flatten(groups: list[Dataset]) -> dict[str, Any]:
    """The fields of an enhanced file's functional groups, by keyword."""
    return {
        field.keyword: field.value
        for item in groups
        for macro in item
        if macro.VR == "SQ" and macro.value and not macro.tag.is_private
        for field in macro.value[0]
    }


def _header(file: File, frame: int | None, dataset: Dataset, groups: dict[str, Any]) -> Header:
    def get(*keywords: str) -> Any:
        for keyword in keywords:
            value = groups[keyword] if keyword in groups else dataset.get(keyword)
            if value is not None and value != "":
                return value
        return None

    def number(*keywords: str) -> float | None:
        try:
            value = float(get(*keywords))
        except (TypeError, ValueError, struct.error):
            return None
        return value if np.isfinite(value) else None

    def numbers(keyword: str, count: int) -> tuple[float, ...] | None:
        values = tuple(map(float, get(keyword) or ()))
        return values if len(values) == count and np.isfinite(values).all() else None

    def words(keyword: str) -> list[str]:
        value = get(keyword) or []
        return [value.upper()] if isinstance(value, str) else [str(v).upper() for v in value]

    rate, height, weight = number("HeartRate"), number("PatientSize"), number("PatientWeight")
    beat = number("NominalInterval", "RRIntervalTimeNominal") or (rate and 60_000 / rate)
    phase = number("TemporalPositionIdentifier", "TemporalPositionIndex")
    acquired = get("FrameAcquisitionDateTime", "AcquisitionDateTime") or (
        f"{get('AcquisitionDate') or ''}{get('AcquisitionTime', 'SeriesTime') or ''}"
    )
    return Header(
        file=file,
        frame=frame,
        uid=str(get("SOPInstanceUID") or file),
        sop_class=str(get("SOPClassUID")),
        exam=str(get("StudyInstanceUID")),
        series_uid=str(get("SeriesInstanceUID")),
        series=int(number("SeriesNumber") or 0),
        description=one_line(get("SeriesDescription") or ""),
        kind=frozenset(words("ImageType") + words("FrameType") + words("ScanningSequence")),
        size=(int(dataset.Rows), int(dataset.Columns)),
        pixel_mm=numbers("PixelSpacing", 2),
        thickness_mm=number("SliceThickness"),
        position=numbers("ImagePositionPatient", 3),
        orientation=numbers("ImageOrientationPatient", 6),
        trigger_ms=number("NominalCardiacTriggerDelayTime", "TriggerTime"),
        beat_ms=beat if beat and 200 < beat < 3000 else None,
        phase=None if phase is None else int(phase),
        instance=int(number("InstanceNumber") or 0) if frame is None else frame,
        acquisition=int(number("AcquisitionNumber") or 0),
        acquired=str(acquired),
        rescale=(number("RescaleSlope") or 1.0, number("RescaleIntercept") or 0.0),
        dtype=f"{'i' if get('PixelRepresentation') else 'u'}{max(dataset.BitsAllocated // 8, 1)}",
        height_cm=100 * height if height and 0.2 < height < 2.75 else None,
        weight_kg=weight if weight and 1 < weight < 700 else None,
    )
