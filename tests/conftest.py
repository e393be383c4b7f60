import os
import threading
from pathlib import Path

import pytest
from dicom_files import phantom_images, write_images
from hypothesis import settings

import napari_edgemrf as em

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def own_state_folder(tmp_path_factory, monkeypatch):
    """No test sees the user's autosaves and remembered paths, or another test's."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
    yield
    # An editor that is still solving would autosave into the next test's folder.
    for thread in threading.enumerate():
        if thread.name == "edgemrf-worker":
            thread.join(60)


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("EDGEMRF_DATA"):
        pytest.skip("EDGEMRF_DATA is not set")
    return Path(os.environ["EDGEMRF_DATA"])


@pytest.fixture(scope="session")
def phantom():
    return em.make_phantom()


@pytest.fixture(scope="session")
def result(phantom):
    return em.segment(phantom.study)


@pytest.fixture(scope="session")
def small():
    """A phantom that is quick to write and to segment."""
    return em.make_phantom(frames=10, slices=8, size=128)


@pytest.fixture(scope="session")
def dicom_folder(small, tmp_path_factory):
    return write_images(phantom_images(small.study), tmp_path_factory.mktemp("exams") / "scan")


@pytest.fixture(scope="session")
def dicom_result(dicom_folder):
    return em.segment(em.open_study(dicom_folder))
