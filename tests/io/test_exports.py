import csv
import json
import re
import subprocess
import sys

import highdicom
import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from array_files import write_nifti
from dicom_files import ALONG_ROW, SECRETS, as_enhanced, as_series, phantom_images, write_images
from results import all_text

import napari_edgemrf as em
from napari_edgemrf.io.exports import FILES


def assert_lies_on(labels, source):
    assert labels.GetSize() == source.GetSize()
    for corner in [(0, 0, 0), (90, 0, 0), (0, 70, 0), (3, 4, 5)]:
        expected = source.TransformIndexToPhysicalPoint(corner)
        assert labels.TransformIndexToPhysicalPoint(corner) == pytest.approx(expected, abs=0.01)
    grey, label = sitk.GetArrayFromImage(source), sitk.GetArrayFromImage(labels)
    assert np.median(grey[label == 1]) > 2 * np.median(grey[label == 2])


def first_frame(path):
    image = sitk.ReadImage(path)
    return image[:, :, :, 0] if image.GetDimension() == 4 else image


def test_labels_lie_on_the_dicom_source(dicom_result, dicom_folder, tmp_path):
    (path,) = em.export(dicom_result, tmp_path, ["labels"])
    source = sitk.ReadImage([str(dicom_folder / f"{10 * z:04}.dcm") for z in range(8)])
    assert_lies_on(first_frame(path), source)
    assert (
        b"1 left-ventricular cavity, 2 myocardium, 3 right ventricle"
        in nibabel.load(path).header["descrip"].item()
    )
    voxel_ml = np.prod(source.GetSpacing()) / 1000
    cavity_ml = (sitk.GetArrayFromImage(first_frame(path)) == 1).sum() * voxel_ml
    assert cavity_ml == pytest.approx(dicom_result.indices().volume_ml[0], rel=0.03)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (1, 2, 0)])
@pytest.mark.parametrize(("unit", "per_mm"), [("mm", 1), ("meter", 1e-3)])
def test_labels_lie_on_a_nifti_source(small, tmp_path, order, unit, per_mm):
    zooms = np.array(small.study.spacing[::-1])[list(order)] * [-per_mm, per_mm, per_mm]
    path = write_nifti(
        tmp_path / "a.nii", np.asarray(small.study.images)[0].T.transpose(order), zooms, unit
    )
    (labels,) = em.export(em.segment(em.open_study(path)), tmp_path, ["labels"])
    assert_lies_on(first_frame(labels), first_frame(path))


def test_labels_lie_on_acdc_whose_sform_has_unit_scale(data, tmp_path):
    folder = data / "acdc/train/patient004"
    (labels,) = em.export(em.segment(em.open_study(folder)), tmp_path, ["labels"])
    assert_lies_on(first_frame(labels), first_frame(folder / "patient004_frame01.nii.gz"))


def test_labels_keep_their_place_past_a_missing_or_shifted_slice(small, dicom_result, tmp_path):
    images = phantom_images(small.study)
    for image in images[50:60]:
        image.PixelData = np.roll(image.pixel_array, -3, axis=1).tobytes()
        moved = np.array(image.ImagePositionPatient) + 3 * small.study.spacing[2] * ALONG_ROW
        image.ImagePositionPatient = [f"{value:.4f}" for value in moved]
    study = em.open_study(write_images(images[:30] + images[40:], tmp_path / "in"))
    labels = nibabel.load(em.export(em.segment(study), tmp_path, ["labels"])[0]).get_fdata().T
    assert not labels[:, 3].any()
    assert (labels[:, 5] != dicom_result.labels()[:, 5]).mean() < 0.002


@pytest.mark.parametrize("form", ["series", "a series a slice", "enhanced"])
def test_dicom_seg_refers_to_its_sources(small, tmp_path, form):
    images = phantom_images(small.study)
    if form == "a series a slice":
        images = [image for z in range(8) for image in as_series(images[10 * z : 10 * z + 10], z)]
    files = [as_enhanced(images)] if form == "enhanced" else images
    result = em.segment(em.open_study(write_images(files, tmp_path / "in")))
    (folder,) = em.export(result, tmp_path, ["dicom-seg"])
    seg = highdicom.seg.segread(folder / "frame-003.dcm")
    assert seg.PatientID == SECRETS["PatientID"]
    assert {s.SeriesInstanceUID for s in seg.ReferencedSeriesSequence} == {
        f.SeriesInstanceUID for f in files
    }
    options = {"combine_segments": True}
    if form == "enhanced":
        labels = seg.get_pixels_by_source_frame(
            files[0].SOPInstanceUID, list(range(4, 81, 10)), **options
        )
    else:
        labels = seg.get_pixels_by_source_instance(
            [f.SOPInstanceUID for f in files[3::10]], **options
        )
    np.testing.assert_array_equal(labels, result.labels(3))


def test_text_exports_hold_the_contours_and_indices(dicom_result, tmp_path):
    table, folder, indices = em.export(dicom_result, tmp_path, ["csv", "sunnybrook", "indices"])
    rows = [
        r
        for r in csv.DictReader(table.read_text().splitlines())
        if (r["wall"], r["frame"], r["slice"]) == ("epi", "2", "4")
    ]
    points = np.array([[row["row"], row["col"]] for row in rows], float)
    assert points == pytest.approx(dicom_result.epi[2, 4], abs=1e-3)
    written = np.loadtxt(folder / "IM-0001-0043-icontour-auto.txt")
    assert written[:, ::-1] == pytest.approx(dicom_result.endo[2, 4], abs=1e-3)
    facts = json.loads(indices.read_text())
    assert (facts["ef_percent"], facts["bsa_m2"]) == (dicom_result.indices().ef_percent, None)


def test_no_header_text_reaches_any_output_but_dicom_seg(dicom_result, tmp_path):
    em.export(dicom_result, tmp_path, set(FILES) - {"dicom-seg"})
    text = all_text(tmp_path)
    assert "right ventricle" in text
    assert not any(secret in text for secret in SECRETS.values())


def test_the_report_is_self_contained_and_shows_names_as_text(small, tmp_path):
    study = em.Study(
        small.study.images, small.study.spacing, name="<b>心臓</b>", notes=("<i>odd</i>",)
    )
    result = em.segment(study)
    page = em.export(result, tmp_path, ["report"])[0].read_text("utf-8")
    assert "&lt;b&gt;心臓" in page
    assert "&lt;i&gt;odd" in page
    assert "<b>心臓" not in page + study._repr_html_()
    assert "<i>" not in page + result._repr_html_()
    assert f"{result.indices().ef_percent:.1f} %" in page
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"#][^"]*)', page))


def test_saved_work_exports_without_its_images(result, tmp_path):
    result.save(tmp_path / "w.edgemrf")
    assert all(
        path.stat().st_size for path in em.export(em.load(tmp_path / "w.edgemrf"), tmp_path / "out")
    )
    with pytest.raises(em.EdgeMRFError, match="open from DICOM"):
        em.export(result, tmp_path / "none", ["indices", "dicom-seg"])
    assert not list((tmp_path / "none").iterdir())


def test_a_disk_that_fills_gives_one_line_and_nothing_half_written(dicom_folder, tmp_path):
    code = (
        "import resource, sys; from napari_edgemrf.cli import main;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)); sys.exit(main())"
    )
    command = [sys.executable, "-B", "-c", code, "segment", dicom_folder, "-o", tmp_path]
    em.segment(em.open_study(dicom_folder))  # so that numba has no cache left to write
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert re.fullmatch(r"edgemrf: .*cannot be written.*\n", done.stderr)
    assert not (tmp_path / "scan").exists()
