"""Write a study as a scanner would, for tests to disfigure."""

import copy

import numpy as np
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

ALONG_ROW = np.array([0.8, 0.6, 0.0])
ALONG_COLUMN = np.array([-0.3, 0.4, -(0.75**0.5)])
NORMAL = np.cross(ALONG_ROW, ALONG_COLUMN)
ORIGIN = np.array([-110.0, -90.0, 120.0])
SECRETS = {
    "PatientName": "Secret^Name",
    "PatientID": "SECRET-4711",
    "PatientBirthDate": "19570304",
    "StudyDate": "20190807",
    "AcquisitionDate": "20190807",
}


def phantom_images(study, series=7, positions=None):
    """Datasets of one series, frames first."""
    pixels, (slice_mm, *pixel_mm) = np.asarray(study.images), study.spacing
    frames, slices = pixels.shape[:2]
    exam, series_uid, space = uid.generate_uid(), uid.generate_uid(), uid.generate_uid()
    images = []
    for index in range(slices):
        depth = index * slice_mm if positions is None else positions[index]
        for frame in range(frames):
            image = Dataset()
            image.file_meta = FileMetaDataset()
            image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
            image.update(SECRETS)
            image.SOPClassUID, image.SOPInstanceUID = uid.MRImageStorage, uid.generate_uid()
            image.StudyInstanceUID, image.SeriesInstanceUID = exam, series_uid
            image.FrameOfReferenceUID, image.Modality = space, "MR"
            image.ImageType = ["ORIGINAL", "PRIMARY", "M"]
            image.SeriesNumber, image.SeriesDescription = series, "cine"
            image.InstanceNumber = len(images) + 1
            image.AcquisitionTime = f"10{index:02}00"
            image.TriggerTime = f"{frame * 900 / frames:.2f}"
            image.PixelSpacing, image.SliceThickness = [f"{mm:.6f}" for mm in pixel_mm], 6
            image.ImageOrientationPatient = [f"{v:.8f}" for v in (*ALONG_ROW, *ALONG_COLUMN)]
            image.ImagePositionPatient = [f"{v:.5f}" for v in ORIGIN + depth * NORMAL]
            image.set_pixel_data(
                pixels[frame, index], "MONOCHROME2", 16, generate_instance_uid=False
            )
            images.append(image)
    return images


def as_series(images, number, **fields):
    """Copies of `images` as another series of the same exam."""
    series_uid, copies = uid.generate_uid(), copy.deepcopy(images)
    for image in copies:
        image.update({"SeriesNumber": number, "SeriesInstanceUID": series_uid, **fields})
        image.SOPInstanceUID = uid.generate_uid()
    return copies


def as_enhanced(images):
    """The images as one enhanced multi-frame dataset."""

    def group(**macros):
        item = Dataset()
        for name, fields in macros.items():
            macro = Dataset()
            macro.update(fields)
            setattr(item, name, [macro])
        return item

    first, enhanced = images[0], copy.deepcopy(images[0])
    for keyword in [
        "PixelSpacing",
        "ImageOrientationPatient",
        "ImagePositionPatient",
        "TriggerTime",
    ]:
        delattr(enhanced, keyword)
    enhanced.SOPClassUID = uid.EnhancedMRImageStorage
    enhanced.set_pixel_data(np.array([image.pixel_array for image in images]), "MONOCHROME2", 16)
    enhanced.SharedFunctionalGroupsSequence = [
        group(
            PixelMeasuresSequence={"PixelSpacing": first.PixelSpacing},
            PlaneOrientationSequence={"ImageOrientationPatient": first.ImageOrientationPatient},
        )
    ]
    enhanced.PerFrameFunctionalGroupsSequence = [
        group(
            PlanePositionSequence={"ImagePositionPatient": image.ImagePositionPatient},
            CardiacSynchronizationSequence={
                "NominalCardiacTriggerDelayTime": float(image.TriggerTime)
            },
        )
        for image in images
    ]
    return enhanced


def write_images(images, folder, name="{:04}.dcm".format):
    for index, image in enumerate(images):
        path = folder / name(index)
        path.parent.mkdir(parents=True, exist_ok=True)
        image.save_as(path, enforce_file_format=True)
    return folder
