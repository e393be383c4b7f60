"""Studies to try things on."""

from importlib.resources import files
from pathlib import Path

import numpy as np

from ..data.study import Study
from ..errors import EdgeMRFError
from ..io.atomic import writing
from ..io.exports.labels import cine_image
from ..io.readers import open_study
from .phantom import make_phantom

REAL_SAMPLE_URL = (
    "https://raw.githubusercontent.com/UOA-Heart-Mechanics-Research/biv-me/"
    "d01024f8d824a7600cab3daf24b63d202f127d87/example/dicoms/patient1/"
)


def sample() -> Study:
    """A generated beating heart. `make_phantom` gives the same with its true contours.

    Examples
    --------
    >>> em.sample().views["4ch"].shape
    """
    return make_phantom().study


def write_sample(path: Path) -> Path:
    """Write the phantom as NIfTI, unless it is there already."""
    if not path.exists():
        study = sample()
        with writing(path) as draft:
            cine_image(np.asarray(study.pixels), study.acquisition).to_filename(draft)
    return path


def real_sample(base_url: str = REAL_SAMPLE_URL) -> Study:
    """A real short-axis cine from the biv-me project (University of Auckland, Apache-2.0).

    The first call downloads it into the user's cache folder, and checks each file's hash.

    Examples
    --------
    >>> em.segment(em.real_sample())  # doctest: +SKIP
    """
    import pooch

    store = pooch.create(pooch.os_cache("napari-edgemrf") / "biv-me", base_url)
    with (files(__package__) / "real_sample.txt").open() as registry:
        store.load_registry(registry)
    try:
        for name in store.registry_files:
            store.fetch(name)
    except (OSError, ValueError) as error:
        raise EdgeMRFError(
            f"The sample could not be downloaded from {base_url}: {error}"
        ) from error
    study = open_study(store.abspath)
    study.name = "biv-me"
    return study
