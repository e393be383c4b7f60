"""One plain record for each DICOM image."""

import io
import math
import struct
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.datadict import tag_for_keyword
from pydicom.dataelem import RawDataElement, convert_raw_data_element
from pydicom.dataset import Dataset
from pydicom.multival import MultiValue
from pydicom.tag import Tag
from pydicom.uid import UID, DeflatedExplicitVRLittleEndian, ImplicitVRLittleEndian

from ...data.acquisition import check_shape
from ...errors import FileError, one_line, reading
from ...geometry.planes import Plane
from .dicom_files import MAX_FILES, File, files_in, is_dicom

HEADER_BYTES = 64 * 2**20

GE_COMPONENT = (0x0043, 0x102F)
PIXEL_OPTIONS = {
    "rows": "Rows",
    "columns": "Columns",
    "bits_allocated": "BitsAllocated",
    "bits_stored": "BitsStored",
    "pixel_representation": "PixelRepresentation",
    "photometric_interpretation": "PhotometricInterpretation",
    "samples_per_pixel": "SamplesPerPixel",
}
NOT_ANATOMY = {
    *("P", "PHASE", "PHASE MAP", "R", "REAL", "I", "IMAGINARY"),
    *("VELOCITY", "FLOW_ENCODED", "PCA", "T1 MAP", "T2 MAP", "IR"),
}


# Scanners and anonymisers bend the standard in many fields. Decoding runs on several threads, so
# the filter cannot be a passing one.
warnings.filterwarnings("ignore", "Invalid value for VR|The value length", module="pydicom")


@dataclass(frozen=True)
class Pixels:
    """How a file stores its pixels, so that its header need not be parsed again to decode them.

    Attributes
    ----------
    offset : of the pixel data's tag in the file; None if the whole file is deflated
    encoding : whether its value representations are implicit, and whether it is little endian
    options : as pydicom's decoders take them
    """

    offset: int | None
    syntax: UID
    encoding: tuple[bool, bool]
    options: dict[str, Any]


@dataclass(frozen=True)
class Header:
    """What the reader needs of one image, which may be one frame of a multi-frame file.

    Attributes
    ----------
    exam, series_key : what images of one exam, or of one series, have in common
    is_anatomy : false for phase, real and imaginary images, flow, maps and inversion recovery
    beat_ms, heart_rate : the beat as the scanner measured it, and as it may have been typed in
    """

    file: File
    frame: int | None
    pixels: Pixels = field(compare=False)
    uid: str
    sop_class: str
    patient: str
    exam: str
    series_uid: str
    series_key: str
    series: int
    description: str
    is_anatomy: bool
    is_derived: bool
    size: tuple[int, int]
    pixel_mm: tuple[float, ...] | None
    thickness_mm: float | None
    position: tuple[float, ...] | None
    orientation: tuple[float, ...] | None
    trigger_ms: float | None
    beat_ms: float | None
    heart_rate: float | None
    gating: str
    phase: int | None
    instance: int
    acquisition: int
    acquired: str
    content_time: str
    rescale: tuple[float, float]
    dtype: str
    height_cm: float | None
    weight_kg: float | None

    @property
    def plane(self) -> Plane | None:
        """Its place in the patient, if it states one."""
        if not (self.orientation and self.position and self.pixel_mm):
            return None
        along_row, along_column = np.reshape(self.orientation, (2, 3))
        row_mm, column_mm = self.pixel_mm
        lps = np.array([self.position, along_column * row_mm, along_row * column_mm])
        return Plane(*map(tuple, (lps * [-1, -1, 1]).tolist()))


def read_headers(path: Path) -> tuple[list[Header], list[FileError]]:
    """The images under `path`, each once, and the error of each damaged DICOM file."""
    found: dict[object, Header] = {}
    damaged = []
    with warnings.catch_warnings():
        # Scanners bend the standard in many fields that we never read.
        warnings.filterwarnings("ignore", module="pydicom")
        for file in files_in(path):
            try:
                with reading(file, "DICOM"):
                    for image in _file_headers(file):
                        key = (image.uid, image.frame, image.position, image.instance)
                        found.setdefault((*key, image.trigger_ms), image)
            except FileError as error:
                damaged.append(error)
    return _regrouped(list(found.values())), damaged


def _regrouped(images: list[Header]) -> list[Header]:
    """Where an anonymiser gave each file of a series its own UIDs, its number is all they share."""
    by_number = defaultdict(list)
    for image in images:
        by_number[image.patient, image.series].append(image)
    regrouped = []
    for (patient, number), series in by_number.items():
        shared = {"exam": patient, "series_key": f"{patient} {number}"}
        facts: Any = {
            name: value
            for name, value in shared.items()
            if len({getattr(image, name) for image in series}) == len(series) > 2
        }
        regrouped += [replace(image, **facts) for image in series] if facts else series
    return regrouped


def _file_headers(file: File) -> Iterator[Header]:
    with file.open("rb") as source:
        start = source.read(132)
        if not is_dicom(start):
            if file.name.lower().endswith((".dcm", ".ima")) and not file.name.startswith("._"):
                raise ValueError("it is empty, truncated or of another format")
            return
        source.seek(0)
        stream = source if isinstance(file, Path) else io.BytesIO(source.read(HEADER_BYTES))
        dataset = pydicom.dcmread(stream, stop_before_pixels=True, force=True)
        offset, pixels_follow = stream.tell(), len(stream.read(8)) == 8
    fields = _Fields(dataset)
    syntax = dataset.file_meta.get("TransferSyntaxUID") or ImplicitVRLittleEndian
    deflated = syntax == DeflatedExplicitVRLittleEndian
    if fields["Rows"] is None or not (pixels_follow or deflated):
        sop_class = dataset.file_meta.get("MediaStorageSOPClassUID")
        if start[128:] == b"DICM" and (not sop_class or "MR Image" in sop_class.name):
            raise ValueError("it is truncated before its pixels")
        return
    size, count = (fields["Rows"], fields["Columns"]), int(fields["NumberOfFrames"] or 1)
    if (fields["SamplesPerPixel"] or 1) != 1 or fields["Modality"] == "SEG" or min(size) < 16:
        return
    check_shape((1, 1, *size), file)
    if count > MAX_FILES:
        raise ValueError(f"it claims {count:,} images, and the limit is {MAX_FILES:,}")
    options = {name: fields[keyword] for name, keyword in PIXEL_OPTIONS.items()}
    options["number_of_frames"] = count
    # Some files are not encoded as their transfer syntax says, and pydicom has found out how.
    rows: Any = dataset.get_item("Rows")
    encoding = rows.is_implicit_VR, rows.is_little_endian
    pixels = Pixels(None if deflated else offset, syntax, encoding, options)
    if "PerFrameFunctionalGroupsSequence" in dataset:
        shared = _flatten(dataset.get("SharedFunctionalGroupsSequence") or [])
        each = [shared | _flatten([own]) for own in dataset.PerFrameFunctionalGroupsSequence]
    else:
        each = [{}] * count
    for frame, groups in enumerate(each):
        yield _header(file, frame if count > 1 else None, pixels, fields, groups)


def _flatten(groups: list[Dataset]) -> dict[str, Any]:
    """The fields of an enhanced file's functional groups, by keyword."""
    return {
        element.keyword: element.value
        for item in groups
        for macro in item
        if macro.VR == "SQ" and macro.value and not macro.tag.is_private
        for element in macro.value[0]
    }


class _Fields:
    """A file's values by keyword, or None. Those that files share are parsed only once."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        # Plain numbers are far quicker to look up than pydicom's tags.
        self._elements = {int(tag): element for tag, element in dataset.items()}
        encoding = dataset.original_character_set
        self._encodings = (encoding,) if isinstance(encoding, str) else tuple(encoding)

    def __getitem__(self, keyword: str) -> Any:
        element = self._elements.get(tag_for_keyword(keyword) or 0)
        if not isinstance(element, RawDataElement):
            return None if element is None else element.value
        form = element.is_implicit_VR, element.is_little_endian, self._encodings
        return _parsed(int(element.tag), element.VR, element.value, *form)


@lru_cache(maxsize=1024)
def _parsed(
    tag: int, vr: str | None, value: bytes | None, implicit: bool, little: bool, encodings: Any
) -> Any:
    element = RawDataElement(Tag(tag), vr, len(value or b""), value, 0, implicit, little)
    return convert_raw_data_element(element, encoding=list(encodings)).value


def _ge_component(fields: _Fields) -> int:
    """GE says only here whether an image is magnitude (0), phase, real or imaginary."""
    if not str(fields["Manufacturer"]).startswith("GE") or GE_COMPONENT not in fields.dataset:
        return 0
    value = fields.dataset[GE_COMPONENT].value or 0
    return int.from_bytes(value, "little") if isinstance(value, bytes) else int(value)


def _header(
    file: File, frame: int | None, pixels: Pixels, fields: _Fields, groups: dict[str, Any]
) -> Header:
    def get(*keywords: str) -> Any:
        for keyword in keywords:
            value = groups[keyword] if keyword in groups else fields[keyword]
            if value is not None and value != "":
                return value
        return None

    def words(*keywords: str) -> list[str]:
        value = get(*keywords)
        if isinstance(value, bytes):
            value = value.decode("latin-1").strip("\0")
        if not isinstance(value, MultiValue | list):
            value = [] if value is None else str(value).split("\\")
        return [str(part).strip().upper() for part in value]

    def numbers(keyword: str, count: int) -> tuple[float, ...] | None:
        try:
            values = tuple(float(word.replace(",", ".")) for word in words(keyword))
        except (ValueError, struct.error):
            return None
        return values if len(values) == count and all(map(math.isfinite, values)) else None

    def number(*keywords: str) -> float | None:
        return next((found[0] for keyword in keywords if (found := numbers(keyword, 1))), None)

    rate, height, weight = number("HeartRate"), number("PatientSize"), number("PatientWeight")
    beats = map(number, ("NominalInterval", "RRIntervalTimeNominal", "CardiacRRIntervalSpecified"))
    beat = next((each for each in beats if each and 200 < each < 3000), None)
    kind = words("FrameType") or words("ImageType")
    kind += words("ComplexImageComponent") + words("ScanningSequence")
    gating = "".join(words("CardiacSynchronizationTechnique"))
    if not gating and "RETRO" in kind:
        gating = "RETROSPECTIVE"
    phase = number("TemporalPositionIdentifier", "TemporalPositionIndex")
    acquired = get("FrameAcquisitionDateTime", "AcquisitionDateTime") or (
        f"{get('AcquisitionDate') or ''}{get('AcquisitionTime', 'SeriesTime') or ''}"
    )
    return Header(
        file=file,
        frame=frame,
        pixels=pixels,
        uid=str(get("SOPInstanceUID") or file),
        sop_class=str(get("SOPClassUID")),
        patient=str(get("PatientID")),
        exam=str(get("StudyInstanceUID")),
        series_uid=str(get("SeriesInstanceUID")),
        series_key=str(get("SeriesInstanceUID")),
        series=int(number("SeriesNumber") or 0),
        description=one_line(get("SeriesDescription") or ""),
        is_anatomy=NOT_ANATOMY.isdisjoint(kind) and not _ge_component(fields),
        is_derived="DERIVED" in kind,
        size=(int(fields["Rows"]), int(fields["Columns"])),
        pixel_mm=numbers("PixelSpacing", 2),
        thickness_mm=number("SliceThickness"),
        position=numbers("ImagePositionPatient", 3),
        orientation=numbers("ImageOrientationPatient", 6),
        trigger_ms=number("NominalCardiacTriggerDelayTime", "TriggerTime"),
        beat_ms=beat,
        heart_rate=rate if rate and 20 < rate < 300 else None,
        gating=gating,
        phase=None if phase is None else int(phase),
        instance=int(number("InstanceNumber") or 0) if frame is None else frame,
        acquisition=int(number("AcquisitionNumber") or 0),
        acquired=str(acquired),
        content_time=str(get("ContentTime") or ""),
        rescale=(number("RescaleSlope") or 1.0, number("RescaleIntercept") or 0.0),
        dtype=f"{'i' if get('PixelRepresentation') else 'u'}{max(get('BitsAllocated') // 8, 1)}",
        height_cm=100 * height if height and 0.2 < height < 2.75 else None,
        weight_kg=weight if weight and 1 < weight < 700 else None,
    )
