import functools
import gzip
import http.server
import itertools
import os
import subprocess
import sys
import threading

import dask.array as da
import nibabel
import numpy as np
import pytest
import tifffile
import zarr
from array_files import write_nifti, write_york

import napari_edgemrf as em


@pytest.fixture
def pixels(small):
    return np.asarray(small.study.images)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_nifti_in_any_axis_order(pixels, tmp_path, order):
    zooms = np.array([2.0, 2.0, 12.0])[list(order)]
    study = em.open_study(write_nifti(tmp_path / "a.nii", pixels.T.transpose(*order, 3), zooms))
    assert isinstance(study.images, da.Array)
    assert study.spacing == (12, 2, 2)
    swapped = order.index(0) > order.index(1)
    np.testing.assert_array_equal(study.images, pixels.swapaxes(2, 3) if swapped else pixels)


@pytest.mark.parametrize(("unit", "per_mm"), [("meter", 1e-3), ("micron", 1e3), ("unknown", 1)])
def test_nifti_in_any_unit(pixels, tmp_path, unit, per_mm):
    path = write_nifti(tmp_path / "a.nii.gz", pixels[0].T, np.array([1.5, 2, 9]) * per_mm, unit)
    assert em.open_study(path).spacing == pytest.approx((9, 2, 1.5))
    assert em.open_study(path).shape == (1, 8, 128, 128)


def test_a_spacing_of_ones_is_unknown_until_the_user_gives_it(phantom, result, tmp_path):
    path = write_nifti(tmp_path / "a.nii", np.asarray(phantom.study.images).T, (1, 1, 1))
    unknown, expected = em.segment(em.open_study(path)).indices(), result.indices()
    assert unknown.edv_ml is None
    assert unknown.ef_percent == pytest.approx(expected.ef_percent, abs=1.5)
    given = em.segment(em.open_study(path, spacing=phantom.study.spacing))
    assert given.indices().edv_ml == pytest.approx(expected.edv_ml)


def test_an_acdc_folder_gives_its_cine_or_else_two_unlinked_frames(pixels, tmp_path):
    for name, array in [
        ("frame01", pixels[0]),
        ("frame05", pixels[4]),
        ("frame01_gt", 0 * pixels[0]),
    ]:
        write_nifti(tmp_path / f"patient001_{name}.nii.gz", array.T, (2, 2, 10))
    (tmp_path / "Info.cfg").write_text("ED: 1\r\nES: 5\r\nHeight: 170.0\r\nWEIGHT: 70")
    study = em.open_study(tmp_path)
    np.testing.assert_array_equal(study.images, pixels[[0, 4]])
    assert (study.acquisition.timing, study.acquisition.weight_kg) == ("unlinked", 70)
    write_nifti(tmp_path / "patient001_4d.nii.gz", pixels.T, (2, 2, 10))
    np.testing.assert_array_equal(em.open_study(tmp_path).images, pixels)


def test_tiff_and_npy(pixels, tmp_path):
    np.save(tmp_path / "a.npy", pixels)
    tifffile.imwrite(tmp_path / "plain.tif", pixels)
    imagej = {"axes": "TZYX", "spacing": 9, "unit": "mm"}
    tifffile.imwrite(
        tmp_path / "ij.tif", pixels, imagej=True, resolution=(0.5, 0.8), metadata=imagej
    )
    ome = {"axes": "ZTYX", "PhysicalSizeX": 2000, "PhysicalSizeY": 1250, "PhysicalSizeZ": 9000}
    tifffile.imwrite(tmp_path / "a.ome.tif", pixels.swapaxes(0, 1), metadata=ome)
    for name in ["a.npy", "plain.tif", "ij.tif", "a.ome.tif"]:
        study = em.open_study(tmp_path / name)
        np.testing.assert_array_equal(study.images, pixels)
        assert study.spacing == (
            None if name in ("a.npy", "plain.tif") else pytest.approx((9, 1.25, 2))
        )


def test_a_flat_run_of_tiff_pages_is_ambiguous(pixels, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", pixels.reshape(-1, 128, 128), metadata=None)
    with pytest.raises(em.EdgeMRFError, match="frames, slices or both"):
        em.open_study(tmp_path / "a.tif")


@pytest.mark.parametrize("version", [2, 3])
def test_ome_zarr(pixels, tmp_path, version):
    group = zarr.open_group(tmp_path / "a.ome.zarr", mode="w", zarr_format=version)
    group.create_array("0", data=pixels[:, None])
    axes = [{"name": "t", "unit": "millisecond"}, {"name": "c"}]
    axes += [{"name": name, "unit": "centimeter"} for name in "zyx"]
    steps = [{"type": "scale", "scale": [40, 1, 0.9, 0.125, 0.2]}]
    image = {
        "multiscales": [
            {"axes": axes, "datasets": [{"path": "0", "coordinateTransformations": steps}]}
        ]
    }
    group.attrs.update(image if version == 2 else {"ome": image})
    study = em.open_study(tmp_path / "a.ome.zarr")
    np.testing.assert_array_equal(study.read_slice(3), pixels[:, 3])
    assert (*study.spacing, study.acquisition.frame_ms) == pytest.approx((9, 1.25, 2, 40))


def test_yorks_layout_is_read_and_scored(small, pixels, tmp_path):
    study = em.open_study(write_york(tmp_path, small) / "sol_yxzt_pat3.mat")
    np.testing.assert_array_equal(study.images, pixels)
    assert study.spacing == small.study.spacing
    scores = em.evaluate(tmp_path).summary()
    assert scores["endo_apd_mm"] < 0.8  # a slip of one pixel would be over 1.3 mm
    assert scores["epi_dice_good"] > 0.95


@pytest.mark.parametrize(
    "name", ["a.nii", "a.nii.gz", "a.npy", "a.tif", "a.mat", "a.zip", "a.dcm", "a.zarr", "a.txt"]
)
@pytest.mark.parametrize("content", [b"", b"no image here\n" * 99])
def test_a_file_that_is_no_image_gets_one_line(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(em.EdgeMRFError, match=name) as error:
        em.open_study(tmp_path / name)
    assert "\n" not in str(error.value)


def test_no_images_and_no_such_path(tmp_path):
    with pytest.raises(em.EdgeMRFError, match="holds no images"):
        em.open_study(tmp_path)
    with pytest.raises(em.EdgeMRFError, match="No such file"):
        em.open_study(tmp_path / "nothing")


def test_a_truncated_nifti_is_named(pixels, tmp_path):
    path = write_nifti(tmp_path / "a.nii.gz", pixels.T, (2, 2, 10))
    path.write_bytes(path.read_bytes()[:200_000])
    with pytest.raises(em.EdgeMRFError, match=r"a\.nii\.gz.*truncated"):
        em.segment(em.open_study(path))


def test_a_header_that_claims_too_much_is_refused_and_real_time_cine_is_not(tmp_path):
    header = nibabel.Nifti1Header()
    for shape, refusal in [
        ((2000, 2000, 100, 1000), "limit"),
        ((160, 160, 12, 30000), "30000 frames"),
    ]:
        header.set_data_shape(shape)
        (tmp_path / "a.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(999)))
        with pytest.raises(em.EdgeMRFError, match=refusal):
            em.open_study(tmp_path / "a.nii.gz")
    assert em.Study(da.zeros((1000, 16, 256, 256))).shape[0] == 1000


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_an_oversized_header_is_refused_under_a_memory_cap(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((2000, 2000, 100, 1000))
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(999)))
    code = (
        "import resource, sys; resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30));"
        "from napari_edgemrf.cli import main; sys.exit(main())"
    )
    command = [sys.executable, "-c", code, "segment", tmp_path / "a.nii.gz", "-o", tmp_path / "out"]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, "the limit is" in line) == (1, True)


def test_the_real_sample_is_downloaded_only_once(data, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=data / "siemens")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/"
        with pytest.raises(em.EdgeMRFError, match="could not be downloaded"):
            em.real_sample(address + "elsewhere/")
        digest = em.real_sample(address).digest
        server.shutdown()
    assert em.real_sample(address).digest == digest == em.open_study(data / "siemens").digest
