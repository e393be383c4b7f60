"""DICOM SEG, one object a frame. Alone among the outputs, it names the patient, as it must."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...arrays import Array
from ...data.structures import STRUCTURES
from ...data.work import is_corrected
from ...errors import EdgeMRFError, reading
from ..readers.dicom_files import open_file

if TYPE_CHECKING:
    from ...result import Result

# Type 2 in the SEG object: present, though perhaps empty.
REQUIRED = (
    "PatientID PatientName PatientBirthDate PatientSex AccessionNumber StudyID StudyDate StudyTime "
    "ReferringPhysicianName"
)


def write_dicom_seg(result: Result, folder: Path) -> None:
    """Write `frame-NNN.dcm` into a new folder, each referring to its own source images."""
    import highdicom
    from pydicom.sr.coding import Code

    sources = result.study.sources if result.study else {}
    if not sources or not result.acquisition.affine:
        raise EdgeMRFError("DICOM SEG refers to its source, so the study must be open from DICOM.")
    version = result.provenance.version
    analysis = Code("123110", "DCM", "Artificial Intelligence")
    algorithm = highdicom.AlgorithmIdentificationSequence("napari-edgemrf", analysis, version)
    category = Code("91723000", "SCT", "Anatomical Structure")
    how = "SEMIAUTOMATIC" if is_corrected(result) else "AUTOMATIC"
    descriptions = []
    for structure in (STRUCTURES[name] for name in result.contours):
        concept = Code(*structure.concept)
        descriptions.append(
            highdicom.seg.SegmentDescription(
                structure.label, structure.region, category, concept, how, algorithm
            )
        )
    folder.mkdir()
    with warnings.catch_warnings(action="ignore"):
        series_uid, identity = highdicom.UID(), _identity(next(iter(sources.values())))
    for frame, number, headers, labels in _objects(result, sources):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about the source's own names and UIDs
            stand_ins = [_stand_in(identity, header, headers[0]) for header in headers]
            segmentation = highdicom.seg.Segmentation(
                stand_ins,
                labels,
                "BINARY",
                descriptions,
                series_uid,
                series_number=9900,
                sop_instance_uid=highdicom.UID(),
                instance_number=number * len(result.endo) + frame + 1,
                manufacturer="napari-edgemrf",
                manufacturer_model_name="napari-edgemrf",
                software_versions=version,
                device_serial_number="0",
                series_description="Ventricles (research use only)",
                omit_empty_frames=False,
            )
            segmentation.SpecificCharacterSet = "ISO_IR 192"
            uids = (stand_in.SOPInstanceUID for stand_in in stand_ins)
            _refer_to_sources(segmentation, dict(zip(uids, headers, strict=True)))
            _set_phase(segmentation, frame, len(result.endo), headers)
            ending = f"-{number + 1}.dcm" if number else ".dcm"
            segmentation.save_as(folder / f"frame-{frame:03}{ending}")


def _objects(result: Result, sources: Any) -> Iterator[tuple[int, int, list[Any], Array]]:
    """Each frame's source images and their labels, apart for each grid that they were stored on."""
    from ..readers.dicom_stacks import same_grid

    known = result.acquisition
    for frame in range(len(result.endo)):
        grids: list[list[tuple[Any, Array]]] = []
        for z, labels in enumerate(result.labels(frame)):
            if header := sources.get((frame, z)):
                if known.source_planes and known.source_planes[z]:
                    labels = known.plane(z).resampled(labels, header.plane, header.size, order=0)
                if not (alike := next((g for g in grids if same_grid(g[0][0], header)), [])):
                    grids.append(alike)
                alike.append((header, labels))
        for number, pairs in enumerate(sorted(grids, key=len, reverse=True)):
            yield (
                frame,
                number,
                [header for header, _ in pairs],
                np.array([each for _, each in pairs]),
            )


def _set_phase(segmentation: Any, frame: int, frames: int, headers: list[Any]) -> None:
    segmentation.TemporalPositionIdentifier = frame + 1
    segmentation.NumberOfTemporalPositions = frames
    segmentation.ContentDescription = f"Phase {frame + 1} of {frames}"
    if times := [header.trigger_ms for header in headers if header.trigger_ms is not None]:
        segmentation.TriggerTime = f"{np.mean(times):.1f}"


def _identity(header: Any) -> Any:
    """The patient and the exam from one source file, as plain text, less what is not valid."""
    import pydicom
    from pydicom.valuerep import DA, TM

    identity = pydicom.Dataset()
    checks = {"PatientBirthDate": DA, "StudyDate": DA, "StudyTime": TM}
    with reading(header.file, "DICOM"), open_file(header.file) as stream:
        source = pydicom.dcmread(stream, force=True, stop_before_pixels=True)
    for keyword in REQUIRED.split():
        setattr(identity, keyword, None)
        with suppress(ValueError):
            text = str(source.get(keyword) or "")
            checks.get(keyword, str)(text)
            setattr(identity, keyword, text or None)
    for keyword in ("StudyInstanceUID", "FrameOfReferenceUID"):
        setattr(identity, keyword, source.get(keyword) or pydicom.uid.generate_uid())
    if identity.PatientSex not in ("M", "F", "O"):
        identity.PatientSex = None
    return identity


def _stand_in(identity: Any, header: Any, first: Any) -> Any:
    """A plain image in a source's place.

    highdicom takes one series of single frames, but a cine may be a series a slice, or many
    frames a file.
    """
    from pydicom import Dataset, uid
    from pydicom.dataset import FileMetaDataset
    from pydicom.valuerep import DSfloat

    image = Dataset()
    image.update(identity)
    image.file_meta = FileMetaDataset()
    image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    image.SOPClassUID, image.SOPInstanceUID = uid.MRImageStorage, uid.generate_uid()
    image.SeriesInstanceUID, image.Modality = "1", "MR"
    image.Rows, image.Columns = first.size
    image.SliceThickness = DSfloat(first.thickness_mm or 1, auto_format=True)
    for keyword, values in [
        ("PixelSpacing", first.pixel_mm),
        ("ImageOrientationPatient", first.orientation),
        ("ImagePositionPatient", header.position),
    ]:
        setattr(image, keyword, [DSfloat(value, auto_format=True) for value in values])
    return image


def _refer_to_sources(segmentation: Any, headers: dict[str, Any]) -> None:
    """Point each reference to a stand-in at the real image."""
    from pydicom import Dataset

    def reference(item: Any, header: Any) -> Any:
        item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID = header.sop_class, header.uid
        return item

    del segmentation.ReferencedSeriesSequence
    items = list(segmentation.SourceImageSequence)
    for groups in segmentation.PerFrameFunctionalGroupsSequence:
        for derivation in groups.get("DerivationImageSequence", []):
            items += derivation.SourceImageSequence
    for item in items:
        if header := headers.get(item.ReferencedSOPInstanceUID):
            reference(item, header)
            if header.frame is not None:
                item.ReferencedFrameNumber = header.frame + 1
    segmentation.ReferencedSeriesSequence = []
    for series_uid in dict.fromkeys(header.series_uid for header in headers.values()):
        files = {h.uid: h for h in headers.values() if h.series_uid == series_uid}
        series = Dataset()
        series.SeriesInstanceUID = series_uid
        series.ReferencedInstanceSequence = [reference(Dataset(), h) for h in files.values()]
        segmentation.ReferencedSeriesSequence.append(series)
