"""However a study is stored, it gives the clean study's numbers."""

import json
import subprocess
import sys
from pathlib import Path

import highdicom
import imagecodecs
import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
import storage
import zarr
from array_files import write_nifti
from dicom_files import NORMAL, as_series, phantom_images, write_images
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate
from results import summary

import napari_edgemrf as em
from napari_edgemrf.cohort.listing import list_studies

OBLIQUE = np.array(
    [[0.8, -0.3, 0.52, 40], [0.6, 0.4, -0.69, -70], [0, -0.866, -0.5, 9], [0, 0, 0, 1]]
)


def by_slice(study):
    images = phantom_images(study)
    return [
        images[start : start + study.shape[0]] for start in range(0, len(images), study.shape[0])
    ]


def opened(slices, folder):
    return em.open_study(write_images(storage.every(slices), folder))


def names_in(folder):
    return [entry.name for entry in list_studies([folder], folder / "out")]


@settings(max_examples=8)
@given(st.sets(st.sampled_from(storage.WAYS), min_size=2, max_size=5), st.integers(0, 99))
@example(set(storage.WAYS[2:]), 0)
@example(set(storage.WAYS[:2]), 0)
def test_any_mixture_of_ways_to_store_a_study_gives_its_numbers(
    small, dicom_result, tmp_path_factory, ways, seed
):
    slices, rng = by_slice(small.study), np.random.default_rng(seed)
    for way in (way for way in storage.WAYS if way in ways):
        way(slices, rng)
    study = opened(slices, tmp_path_factory.mktemp("stored"))
    found, clean = em.segment(study).indices(), dicom_result.indices()
    assert (study.shape[:2], study.acquisition.notes) == ((10, 8), ())
    assert found.ef_percent == pytest.approx(clean.ef_percent, abs=1)
    for name in ("edv_ml", "mass_g", "heart_rate_bpm"):
        assert getattr(found, name) == pytest.approx(getattr(clean, name), rel=0.03)


def test_no_parallel_cine_is_left_out_without_a_word(small, tmp_path):
    slices = by_slice(small.study)
    stray = as_series(slices[-1], 30)
    for image in stray:
        image.ImagePositionPatient = [
            f"{mm:.4f}" for mm in 110 * NORMAL + image.ImagePositionPatient
        ]
    repeat = as_series(slices[3], 31, AcquisitionTime="110000")
    for image in repeat:
        storage.regrid(image, np.diag([1, -1]), np.array([0, 127]), (128, 128))
    for image in slices[3]:
        image.PixelData = bytes(len(image.PixelData))
    flow = as_series(slices[5], 32, SeriesDescription="flow")
    slices[0] = as_series(slices[0], 33, SeriesDescription="one more, after perfusion")
    study = opened([*slices, stray, repeat, flow], tmp_path)
    np.testing.assert_array_equal(study.images, small.study.images)
    notes = " ".join(study.acquisition.notes)
    assert all(
        part in notes
        for part in ("series 30 lie far", "Slice 3 was acquired 2", "series 32, was left")
    )


def test_exports_map_back_to_each_source_image(small, dicom_result, tmp_path):
    slices = by_slice(small.study)
    for image in slices[3]:
        storage.regrid(image, np.diag([1, -1]), np.array([0, 127]), (128, 128))
    result = em.segment(opened(slices, tmp_path / "in"))
    segs, contours = em.export(result, tmp_path, ["dicom-seg", "sunnybrook"])
    seg = highdicom.seg.segread(segs / "frame-002-2.dcm")
    labels = seg.get_pixels_by_source_instance([slices[3][2].SOPInstanceUID], combine_segments=True)
    np.testing.assert_array_equal(labels[0], dicom_result.labels(2)[3, :, ::-1])
    assert (seg.TemporalPositionIdentifier, seg.TriggerTime) == (3, 180)
    x, y = np.loadtxt(contours / "IM-0001-0033-icontour-auto.txt").T
    assert np.c_[y, 127 - x] == pytest.approx(dicom_result.endo[2, 3], abs=0.01)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("charset", "name"),
    [
        (["", "ISO 2022 IR 87"], "山田^太郎"),
        (["", "ISO 2022 IR 149"], "홍^길동"),
        ("", "Plain^Name"),
    ],
)
def test_dicom_seg_takes_any_character_set_and_a_birth_date_that_is_none(tmp_path, charset, name):
    images = phantom_images(em.make_phantom(5, 6, 96).study)
    for image in images:
        image.update(
            {"SpecificCharacterSet": charset, "PatientName": name, "PatientBirthDate": "00000000"}
        )
    result = em.segment(opened([images], tmp_path / "in"))
    seg = pydicom.dcmread(em.export(result, tmp_path, "dicom-seg")[0] / "frame-000.dcm")
    assert (seg.PatientName, seg.PatientBirthDate) == (name, "")


def test_an_output_that_cannot_be_made_leaves_the_others(small, tmp_path):
    path = write_nifti(
        tmp_path / "a.nii", np.asarray(small.study.images).T, small.study.spacing[::-1]
    )
    cohort = em.segment_cohort(path, tmp_path / "out", formats=["dicom-seg", "csv"])
    assert "open from DICOM" in cohort.failures[0]
    assert summary(tmp_path / "out")["a"]["ef_percent"]
    assert (tmp_path / "out/a/contours.csv").exists()


def test_a_real_export_gives_dicom_seg_and_no_warnings(data, tmp_path):
    source = data / "sunnybrook/train/SC-HF-I-01"
    command = [
        sys.executable,
        "-m",
        "napari_edgemrf",
        "segment",
        source,
        "-o",
        tmp_path,
        "--also",
        "dicom-seg",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert len(list(tmp_path.glob("*/dicom-seg/*.dcm"))) == 20


def test_prospective_gating_keeps_each_slices_true_times(phantom, tmp_path):
    slices = [cine[: 16 + z % 3] for z, cine in enumerate(by_slice(phantom.study))]
    for z, cine in enumerate(slices):
        for image in cine:
            image.CardiacRRIntervalSpecified = 850 + 50 * (z % 3)
    study = opened(slices, tmp_path)
    np.testing.assert_array_equal(study.images, phantom.study.images[:16])
    known = study.acquisition
    assert (known.timing, known.frame_ms, known.beat_ms) == ("open", 45, 895)


def test_content_time_alone_can_give_the_order(small, tmp_path):
    slices = by_slice(small.study)
    for z, cine in enumerate(slices):
        for frame, image in enumerate(cine):
            del image.TriggerTime
            image.InstanceNumber, image.ContentTime = z, f"10{z:02}00.{90 * frame:03}"
    np.testing.assert_array_equal(
        opened([c[::-1] for c in slices], tmp_path).images, small.study.images
    )


DAMAGE = {
    "none": lambda stream: stream,
    "cut short": lambda stream: stream[: len(stream) // 2],
    "cut short, with an end": lambda stream: stream[: len(stream) // 2] + b"\xff\xd9",
    "a blank run": lambda stream: stream[:4000] + bytes(512) + stream[4512:],
    "a lost run": lambda stream: stream[:4000] + stream[4100:],
    "its header": lambda stream: stream[:4] + bytes(30) + stream[34:],
}


@pytest.mark.parametrize(
    ("damage", "predictor"), [*((each, 1) for each in DAMAGE), *(("none", n) for n in range(2, 8))]
)
def test_lossless_jpeg_is_decoded_or_named_as_damaged(small, tmp_path, damage, predictor):
    image = phantom_images(small.study)[33]
    pixels = image.pixel_array
    stream = imagecodecs.jpeg8_encode(pixels, lossless=True, predictor=predictor, bitspersample=16)
    image.file_meta.TransferSyntaxUID = pydicom.uid.JPEGLossless
    image.PixelData = encapsulate([DAMAGE[damage](stream)])
    study = opened([[image]], tmp_path)
    if damage == "none":
        np.testing.assert_array_equal(study.read_slice(0)[0], pixels)
    else:
        with pytest.raises(em.EdgeMRFError, match=r"0000\.dcm cannot be read"):
            study.read_slice(0)


def test_a_study_with_no_preamble_or_endings_is_in_its_cohort(small, tmp_path):
    write_images(phantom_images(small.study)[:10], tmp_path / "first")
    (tmp_path / "bare").mkdir()
    for index, image in enumerate(phantom_images(small.study)[:10]):
        image.file_meta = FileMetaDataset()
        pydicom.dcmwrite(tmp_path / f"bare/IM{index}", image, implicit_vr=True, little_endian=True)
    assert names_in(tmp_path) == ["bare", "first"]
    assert em.open_study(tmp_path / "bare").shape[0] == 10


def test_the_parts_that_converters_write_are_joined_and_patients_are_not(small, tmp_path):
    pixels, zooms = np.asarray(small.study.images), small.study.spacing[::-1]
    for frame, volume in enumerate(pixels):
        write_nifti(tmp_path / f"phases_t{20 + 90 * frame}.nii", volume.T, zooms)
    for z in range(8):
        affine = OBLIQUE @ nibabel.affines.from_matvec(np.diag(zooms), [0, 0, z * zooms[2]])
        nibabel.Nifti1Image(pixels[:, [z]].T, affine).to_filename(tmp_path / f"sax_{20 - z}.nii")
    for name, frame in [
        ("pair_ED", 0),
        ("pair_ES", 4),
        ("pair_ES_gt", 4),
        ("p1", 0),
        ("p2", 1),
        ("p3", 2),
    ]:
        write_nifti(tmp_path / f"{name}.nii.gz", pixels[frame].T, zooms)
    entries = {entry.name: entry for entry in list_studies([tmp_path], tmp_path / "out")}
    assert sorted(entries) == ["p1", "p2", "p3", "pair", "phases", "sax"]
    for name, expected in [("phases", pixels), ("sax", pixels), ("pair", pixels[[0, 4]])]:
        study = em.open_study(entries[name].path, series=entries[name].series)
        np.testing.assert_array_equal(study.images, expected)
        assert study.spacing == pytest.approx(small.study.spacing, rel=0.01)
        assert study.acquisition.frame_ms == (90 if name == "phases" else None)
    (tmp_path / "sax_16.nii").unlink()
    with pytest.raises(em.EdgeMRFError, match="one is missing"):
        em.open_study(tmp_path, series="sax")


@pytest.mark.parametrize(
    ("cine", "others"),
    [
        ("sa", ["sa_ED", "sa_ES", "seg_sa", "seg_sa_ED", "la_2ch", "la_4ch", "label_sa"]),
        ("{}_sa", ["{}_sa_gt"]),
        (
            "{}_SA_CINE",
            ["{}_SA_ED", "{}_SA_ES", "{}_SA_ED_gt", "{}_LA_CINE", "{}_LA_ED", "{}_LA_ES"],
        ),
    ],
)
def test_biobank_and_mms_give_one_study_a_subject(small, tmp_path, cine, others):
    pixels = np.asarray(small.study.images)[:, :, :32, :32]
    for subject in ("001", "002"):
        (tmp_path / subject).mkdir()
        for name in (cine, *others):
            path = tmp_path / subject / f"{name.format(subject)}.nii.gz"
            write_nifti(path, pixels.T * (name == cine), (2, 2, 10))
    assert names_in(tmp_path) == ["001", "002"]
    np.testing.assert_array_equal(em.open_study(tmp_path / "002").images, pixels)


def test_a_lost_slice_distance_and_an_unconfirmed_frame_time_are_unknown(small, tmp_path):
    image = nibabel.Nifti1Image(np.asarray(small.study.images).T, np.diag([2.1, 2.1, 1, 1]))
    image.header.set_xyzt_units("mm", "sec")
    image.header["pixdim"][4] = 0.09
    image.to_filename(tmp_path / "a.nii")
    for sidecar, frame_ms in [({"RepetitionTime": 0.09}, None), ({"NominalInterval": 905}, 90)]:
        (tmp_path / "a.json").write_text(json.dumps(sidecar))
        known = em.open_study(tmp_path / "a.nii").acquisition
        assert (known.spacing, known.frame_ms) == (None, pytest.approx(frame_ms))


def test_ome_zarr_axes_go_by_their_type_in_bioformats2raws_layout(small, tmp_path):
    pixels = np.asarray(small.study.images)
    root = zarr.open_group(tmp_path / "a.zarr", mode="w", zarr_format=2)
    root.attrs["bioformats2raw.layout"] = 3
    (group := root.create_group("0")).create_array("0", data=pixels[:, None])
    kinds = {
        "phase": "time",
        "coil": "channel",
        "slice": "space",
        "row": "space",
        "column": "space",
    }
    steps = [{"type": "scale", "scale": [1, 1, 9, 2, 3]}]
    axes = [{"name": name, "type": kind} for name, kind in kinds.items()]
    group.attrs["multiscales"] = [
        {"axes": axes, "datasets": [{"path": "0", "coordinateTransformations": steps}]}
    ]
    study = em.open_study(tmp_path / "a.zarr")
    np.testing.assert_array_equal(study.images, pixels)
    assert study.spacing == (9, 2, 3)


def test_lists_take_numbers_as_spreadsheets_write_them(tmp_path):
    (path := tmp_path / "list.csv").write_text("path,series,height_cm\na,14.0,1.75E+02\nb,14.2,\n")
    first, second = list_studies([path], tmp_path / "out")
    assert (first.series, first.height_cm, second.series) == ("14", 175, "14.2")
    path.write_text("path,series\n,\n")
    with pytest.raises(em.EdgeMRFError, match="no rows"):
        list_studies([path], tmp_path / "out")


@pytest.mark.parametrize(("qform_code", "sform_code"), [(0, 0), (1, 0), (0, 2), (1, 1), (1, 2)])
def test_labels_and_images_lie_on_their_source_in_nibabel_and_in_itk(
    tmp_path, qform_code, sform_code
):
    study = em.make_phantom(1, 6, 96).study
    image = nibabel.Nifti1Image(np.asarray(study.images)[0].T, None)
    scaled = np.diag([*study.spacing[::-1], 1])
    image.header.set_qform(np.diag([-1, -1, 1, 1]) @ scaled + np.eye(4, k=3) * 55, qform_code)
    image.header.set_sform(scaled - np.eye(4, k=3) * 80, sform_code)
    image.to_filename(source := tmp_path / "a.nii")
    result = em.load(em.segment(em.open_study(source)).save(tmp_path / "w.edgemrf"))
    for path in em.export(result, tmp_path, ["labels", "images"]):
        assert nibabel.load(path).affine == pytest.approx(nibabel.load(source).affine)
        ours, theirs = (
            sitk.ReadImage(each).TransformIndexToPhysicalPoint((9, 5, 3)) for each in (path, source)
        )
        assert ours == pytest.approx(theirs)


def test_the_images_output_opens_as_the_same_study(dicom_result, tmp_path):
    study = em.open_study(em.export(dicom_result, tmp_path, "images")[0])
    assert study.digest == dicom_result.study.digest
    assert (*study.spacing, study.acquisition.frame_ms) == pytest.approx(
        (*dicom_result.study.spacing, 90)
    )


def test_kernels_compile_where_nothing_can_be_written():
    from napari_edgemrf.kernels import kernel

    # As for a read-only install with no home, numba has nowhere to keep code that has no file.
    names = {}
    exec(compile("def double(x): return 2 * x", "nowhere.py", "exec"), names)
    assert kernel(names["double"])(4) == 8


def test_naparis_reader_takes_what_is_ours_and_declines_the_rest(small, tmp_path):
    from napari_edgemrf._napari.files import get_reader

    scan = write_images(phantom_images(small.study), tmp_path / "scan", "IM{}".format)
    (photos := tmp_path / "photos").mkdir()
    (photos / "a.png").write_bytes(imagecodecs.png_encode(np.zeros((40, 40, 3), np.uint8)))
    (photos / "b.tif").write_bytes(imagecodecs.tiff_encode(np.zeros((40, 40, 3), np.uint8)))
    assert [get_reader(str(path)) for path in (photos, *photos.iterdir(), Path(__file__))] == [
        None
    ] * 4
    for path in map(str, (scan, scan / "IM7")):
        assert get_reader(path)(path)[0][0].shape == small.study.shape
