"""Small studies on disk, and what a results folder holds."""

import csv
import gzip
import zipfile

import numpy as np
from array_files import write_nifti

import napari_edgemrf as em


def write_studies(folder, count):
    folder.mkdir(exist_ok=True)
    for index in range(count):
        study = em.make_phantom(6, 8, 128, seed=100 + index).study
        write_nifti(folder / f"p{index}.nii", np.asarray(study.images).T, study.spacing[::-1])
    return folder


def summary(folder):
    with (folder / "summary.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len({row["study"] for row in rows}) == len(rows)
    return {row["study"]: row for row in rows}


def all_text(folder):
    """Every name and every byte under a folder, with archives unpacked."""
    parts = []
    for path in folder.rglob("*"):
        parts.append(str(path.relative_to(folder)).encode())
        if path.is_file() and zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as file:
                parts += [file.read(name) for name in file.namelist()]
        elif path.is_file():
            parts.append(
                gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            )
    return b"\n".join(parts).decode("latin-1")


def assert_same(first, second):
    for name in ("endo", "epi", "rv", "wall_coverage", "confidence"):
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name))
    assert first.indices() == second.indices()
