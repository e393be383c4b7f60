"""Each way of exporting a study gives the clean study, or a message that names the cause."""

import shutil
import zipfile

import gdcm
import numpy as np
import pydicom
import pytest
from dicom_files import as_enhanced, as_series, phantom_images, write_images
from pydicom import uid
from pydicom.fileset import FileSet

import napari_edgemrf as em

FRAMES = 10


@pytest.fixture
def images(small):
    return phantom_images(small.study)


@pytest.fixture
def assert_clean(small):
    def check(path, timed=True, **options):
        study = em.open_study(path, **options)
        np.testing.assert_array_equal(study.images, small.study.images)
        assert study.spacing == pytest.approx(small.study.spacing, rel=1e-4)
        assert study.acquisition.timing == "cycle"
        assert study.acquisition.frame_ms == (pytest.approx(90, rel=0.02) if timed else None)
        return study

    return check


def blanked(images):
    for image in images:
        image.PixelData = bytes(len(image.PixelData))
    return images


def test_the_clean_study(dicom_folder, assert_clean, dicom_result, small):
    assert assert_clean(dicom_folder).acquisition.notes == ()
    assert dicom_result.indices().rows() == em.segment(small.study).indices().rows()


def test_any_names_nested_folders_strays_and_copies(images, tmp_path, assert_clean):
    order = np.random.default_rng(0).permutation(len(images))
    write_images(images, tmp_path, lambda i: f"a{order[i] % 3}/b é/{order[i]}")
    write_images(images[:25], tmp_path / "copy")
    (tmp_path / "README.txt").write_text("hello")
    (tmp_path / "._0001.dcm").write_bytes(b"\0\5\26\7" * 99)
    (tmp_path / "empty").touch()
    (tmp_path / "loop").symlink_to(tmp_path)
    assert assert_clean(tmp_path).acquisition.notes == ()


def test_a_zip(dicom_folder, tmp_path, assert_clean):
    assert_clean(shutil.make_archive(tmp_path / "export", "zip", dicom_folder))


def test_a_dicomdir(images, tmp_path, assert_clean):
    files = FileSet()
    for image in images:
        image.update({"StudyTime": "100000", "StudyID": "1"})
        files.add(image)
    files.write(tmp_path)
    assert assert_clean(tmp_path / "DICOMDIR").acquisition.notes == ()


def test_a_whole_exam(images, tmp_path, assert_clean):
    def other(part, number, **fields):
        return blanked(as_series(part, number, **fields))

    screenshot = other(images[:1], 99, SOPClassUID=uid.SecondaryCaptureImageStorage)[0]
    screenshot.set_pixel_data(np.zeros((40, 40, 3), np.uint8), "RGB", 8)
    exam = [
        *other(images[::FRAMES], 1, SeriesDescription="survey"),
        *other(images[:FRAMES], 2, ImageOrientationPatient=[1, 0, 0, 0, 0, -1]),
        *other(images[: 5 * FRAMES], 3, ImageOrientationPatient=[1, 0, 0, 0, 1, 0]),
        *other(images[:FRAMES], 20, ImageType=["ORIGINAL", "PRIMARY", "P"]),
        *other(images[:FRAMES], 21, SeriesDescription="Ao flow 150"),
        *other(images[: 3 * FRAMES], 22, ScanningSequence=["GR", "IR"]),
        *other(images[::FRAMES], 23, SeriesDescription="T1 map"),
    ]
    assert_clean(write_images([*exam, screenshot, *images], tmp_path))


def test_a_series_a_slice(images, tmp_path, assert_clean):
    slices = [as_series(images[z * FRAMES : (z + 1) * FRAMES], 30 - z) for z in range(8)]
    assert_clean(write_images([image for part in slices for image in part], tmp_path))


@pytest.mark.parametrize("seed", range(3))
def test_instance_numbers_in_any_order(images, tmp_path, assert_clean, seed):
    for image, number in zip(images, np.random.default_rng(seed).permutation(80), strict=True):
        image.InstanceNumber = int(number)
    assert_clean(write_images(images, tmp_path))


def test_trigger_times_that_differ_by_slice(images, tmp_path, assert_clean):
    for index, image in enumerate(images):
        image.TriggerTime = round(12 + image.TriggerTime * (0.86 + 0.04 * (index // FRAMES)), 1)
    assert assert_clean(write_images(images, tmp_path)).acquisition.beat_ms == pytest.approx(
        900, abs=1
    )


def test_without_trigger_times_the_numbering_gives_the_order_or_is_refused(
    images, tmp_path, assert_clean
):
    for image in images:
        del image.TriggerTime
    assert_clean(write_images(images, tmp_path), timed=False)
    for index, image in enumerate(images):
        image.InstanceNumber = index // FRAMES * FRAMES + index * 3 % FRAMES
    with pytest.raises(em.EdgeMRFError, match="order of the frames is unknown"):
        em.open_study(write_images(images, tmp_path))


@pytest.mark.parametrize("same_series", [True, False])
def test_of_a_slice_acquired_twice_the_later_is_taken(images, tmp_path, assert_clean, same_series):
    fields = {"SeriesInstanceUID": images[0].SeriesInstanceUID} if same_series else {}
    earlier = blanked(
        as_series(images[30:40], 7 if same_series else 6, AcquisitionTime="095900", **fields)
    )
    study = assert_clean(write_images(images + earlier, tmp_path))
    assert study.acquisition.notes == ("Slice 3 was acquired 2 times; the later is used.",)


def test_rescale_slopes_that_differ_by_image(images, tmp_path, assert_clean):
    for index, image in enumerate(images):
        factor = 2 ** (index % 3)
        image.PixelData = (image.pixel_array * factor + 8).tobytes()
        image.RescaleSlope, image.RescaleIntercept = 1 / factor, -8 / factor
    assert_clean(write_images(images, tmp_path))


@pytest.mark.parametrize("per_file", [FRAMES, 8 * FRAMES])
def test_enhanced_multi_frame(images, tmp_path, assert_clean, per_file):
    files = [as_enhanced(images[at : at + per_file][::-1]) for at in range(0, 80, per_file)]
    assert_clean(write_images(files, tmp_path))


@pytest.mark.parametrize(
    "syntax",
    [
        "ImplicitVRLittleEndian",
        "RLELossless",
        "JPEGLosslessProcess14_1",
        "JPEGLSLossless",
        "JPEG2000Lossless",
    ],
)
def test_transfer_syntaxes(dicom_folder, tmp_path, assert_clean, syntax):
    for path in dicom_folder.iterdir():
        reader, change, writer = (
            gdcm.ImageReader(),
            gdcm.ImageChangeTransferSyntax(),
            gdcm.ImageWriter(),
        )
        reader.SetFileName(str(path))
        assert reader.Read()
        change.SetTransferSyntax(gdcm.TransferSyntax(getattr(gdcm.TransferSyntax, syntax)))
        change.SetInput(reader.GetImage())
        assert change.Change()
        writer.SetFileName(str(tmp_path / path.name))
        writer.SetFile(reader.GetFile())
        writer.SetImage(change.GetOutput())
        assert writer.Write()
    assert (
        pydicom.dcmread(tmp_path / path.name).file_meta.TransferSyntaxUID
        != uid.ExplicitVRLittleEndian
    )
    assert_clean(tmp_path)


@pytest.mark.parametrize(
    ("syntax", "implicit", "order"),
    [
        (uid.DeflatedExplicitVRLittleEndian, False, "<"),
        (uid.ExplicitVRBigEndian, False, ">"),
        (uid.ExplicitVRLittleEndian, True, "<"),
        (uid.ImplicitVRLittleEndian, False, "<"),
    ],
)
def test_rare_encodings_and_those_that_belie_their_syntax(
    images, tmp_path, assert_clean, syntax, implicit, order
):
    for index, image in enumerate(images):
        image.PixelData = image.pixel_array.astype(f"{order}u2").tobytes()
        image.file_meta.TransferSyntaxUID, image.preamble = syntax, bytes(128)
        encoding = {"implicit_vr": implicit, "little_endian": order == "<", "force_encoding": True}
        pydicom.dcmwrite(tmp_path / f"{index}.dcm", image, **encoding)
    assert_clean(tmp_path)


def test_two_stacks_need_a_choice(images, tmp_path, assert_clean):
    write_images(images + blanked(as_series(images, 14, AcquisitionTime="110000")), tmp_path)
    with pytest.raises(em.SeveralStacksError, match=r"series 7 and series 14.*--series") as error:
        em.open_study(tmp_path)
    assert list(error.value.choices) == ["7", "14"]
    assert_clean(tmp_path, series=7)
    with pytest.raises(em.EdgeMRFError, match="no series 8"):
        em.open_study(tmp_path, series=8)


def test_two_patients_in_one_folder_are_never_mixed(small, images, tmp_path):
    write_images(images[:40] + phantom_images(small.study)[40:], tmp_path)
    with pytest.raises(em.SeveralStacksError):
        em.open_study(tmp_path)


def test_non_square_pixels(phantom, result, tmp_path):
    pixels, (gap, row_mm, col_mm) = np.asarray(phantom.study.images), phantom.study.spacing
    narrow = em.Study(pixels.repeat(2, axis=3)[::2], (gap, row_mm, col_mm / 2))
    study = em.open_study(write_images(phantom_images(narrow), tmp_path))
    assert study.spacing == pytest.approx(narrow.spacing, rel=1e-4)
    assert em.segment(study).indices().edv_ml == pytest.approx(result.indices().edv_ml, rel=0.03)


ABSENCES = {
    "a missing slice": (lambda z, t: z != 4, "slice is missing"),
    "missing frames": (
        lambda z, t: (z, t) not in [(3, 0), (3, 7), (5, 19)],
        "3 image(s) are missing",
    ),
    "fewer frames on a slice": (lambda z, t: z != 4 or t % 2 == 0, "has 10 frames"),
    "more frames on a slice": (lambda z, t: z == 4 or t % 2 == 0, "has 20 frames"),
}


@pytest.mark.parametrize("case", ABSENCES)
def test_absent_data_stays_within_three_percent_and_gets_a_note(phantom, result, tmp_path, case):
    keep, note = ABSENCES[case]
    images = [
        image for i, image in enumerate(phantom_images(phantom.study)) if keep(*divmod(i, 20))
    ]
    found = em.segment(em.open_study(write_images(images, tmp_path)))
    step = 20 // len(found.endo)
    assert found.indices().volume_ml == pytest.approx(result.indices().volume_ml[::step], rel=0.03)
    assert note in " ".join(found.notes)


def test_uneven_gaps_are_integrated_over(tmp_path):
    fine = em.make_phantom(frames=5, slices=20, size=128).study
    kept = [0, 1, 2, 3, 4, 5, 6, 8, 9, 11, 12, 13, 14, 15, 16, 17, 18, 19]
    uneven = em.Study(np.asarray(fine.images)[:, kept], fine.spacing)
    found = em.segment(
        em.open_study(
            write_images(phantom_images(uneven, positions=np.multiply(kept, 5)), tmp_path)
        )
    )
    assert found.indices().edv_ml == pytest.approx(em.segment(fine).indices().edv_ml, rel=0.03)
    assert "unevenly spaced" in " ".join(found.notes)


def test_too_much_absent_data_is_refused(images, tmp_path):
    with pytest.raises(em.EdgeMRFError, match="lacks too many slices"):
        em.open_study(write_images(images[:30] + images[50:], tmp_path / "slices"))
    with pytest.raises(em.EdgeMRFError, match="lacks 4 in a row"):
        em.open_study(write_images(images[:33] + images[37:], tmp_path / "frames"))


def test_prospective_gating_is_an_open_sequence(images, tmp_path):
    for image in images:
        image.NominalInterval = 900
    study = em.open_study(
        write_images([im for i, im in enumerate(images) if i % FRAMES < 8], tmp_path)
    )
    assert (study.acquisition.timing, study.acquisition.beat_ms) == ("open", 900)


@pytest.mark.parametrize("kept", [0, 100, 140, 400, 900, 5000])
def test_a_truncated_file_is_named(dicom_folder, tmp_path, kept):
    shutil.copytree(dicom_folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / "0033.dcm").write_bytes((tmp_path / "0033.dcm").read_bytes()[:kept])
    with pytest.raises(em.EdgeMRFError, match=r"0033\.dcm cannot be read"):
        em.segment(em.open_study(tmp_path))


def test_sizes_past_the_limit_are_refused_from_the_header(images, tmp_path):
    images[0].Rows = images[0].Columns = 60_000
    with pytest.raises(em.EdgeMRFError, match="60000 rows"):
        em.open_study(write_images(images[:1], tmp_path / "wide"))
    images[1].NumberOfFrames = 2_000_000_000
    with pytest.raises(em.EdgeMRFError, match="limit"):
        em.open_study(write_images(images[1:2], tmp_path / "long"))
    with zipfile.ZipFile(tmp_path / "large.zip", "w") as archive:
        archive.writestr("a.dcm", b"x")
        archive.filelist[0].file_size = 2**40
    with pytest.raises(em.EdgeMRFError, match="claims to unpack"):
        em.open_study(tmp_path / "large.zip")


def test_real_exports(data):
    siemens = em.open_study(data / "siemens")
    assert siemens.shape == (25, 6, 208, 256)
    assert siemens.spacing == pytest.approx((17.7, 1.40625, 1.40625), abs=0.01)
    folders = [siemens.sources[0, z].file.parent.name for z in range(6)]
    assert folders == ["Se5", "Se4", "Se3", "Se2", "Se1", "Se11"]
    ge = em.open_study(data / "sunnybrook/train/SC-HF-I-01")
    assert ge.spacing[0] == pytest.approx(10, abs=0.01)  # SliceLocation would give 6.7
    gappy = em.open_study(data / "sunnybrook/test/SC-HYP-37")
    assert [frame for frame, _ in gappy.acquisition.missing] == [14, 17]
    assert gappy.images.max(axis=(2, 3)).min() > 0


def test_a_real_exam_renamed_renumbered_and_zipped_is_the_same_study(data, tmp_path):
    files = sorted((data / "siemens").rglob("*.dcm"))
    with zipfile.ZipFile(tmp_path / "exam.zip", "w") as archive:
        for number, path in zip(
            np.random.default_rng(0).permutation(len(files)), files, strict=True
        ):
            image = pydicom.dcmread(path)
            image.InstanceNumber = int(number)
            image.save_as(tmp_path / "one")
            archive.write(tmp_path / "one", f"IM{number}")
    rewritten, original = em.open_study(tmp_path / "exam.zip"), em.open_study(data / "siemens")
    assert (rewritten.digest, rewritten.acquisition) == (original.digest, original.acquisition)
