"""The data that the benchmarks share."""

import os
import sys
from pathlib import Path

from napari_edgemrf.io.readers.labelled import find_cases
from napari_edgemrf.training.recipes import split


def data():
    if "EDGEMRF_DATA" not in os.environ:
        sys.exit("Set EDGEMRF_DATA to the folder that holds acdc, sunnybrook and siemens.")
    return Path(os.environ["EDGEMRF_DATA"])


def validation_cases(name):
    """The training studies that no network was taught."""
    return [load() for load in split(find_cases(data() / name / "train"))[1]]


def labelled_cases(name):
    """The test split; or with --validation, the studies that settings may be tuned on."""
    if "--validation" in sys.argv:
        return validation_cases(name)
    return [load() for load in find_cases(data() / name / "test")]
