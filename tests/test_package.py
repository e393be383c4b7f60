"""The wheel as a stranger gets it, and the docs as they read them."""

import os
import re
import shlex
import subprocess
import sys
import textwrap
import zipfile
from pathlib import Path

import pytest
import reference

import napari_edgemrf as em
from napari_edgemrf.cli import _parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
STRANGER = """
import sys, napari, napari_edgemrf as em
from qtpy.QtWidgets import QMenu
assert sys.prefix in em.__file__
viewer = napari.Viewer()
menus = viewer.window.plugins_menu
menus.aboutToShow.emit()
actions = [action for menu in [menus, *menus.findChildren(QMenu)] for action in menu.actions()]
(action,) = [a for a in actions if "Workbench" in a.text()]
action.trigger()
assert any("Workbench" in name for name in viewer.window.dock_widgets)
viewer.close()
widget = em.view(em.sample())
assert "render" in str(widget._esm) and 40 < widget.result.indices().ef_percent < 70
"""


@pytest.mark.skipif(not os.environ.get("DISPLAY"), reason="needs a display; use scripts/test")
def test_the_wheel_works_in_a_clean_environment(tmp_path):
    def run(*command):
        subprocess.run(list(map(str, command)), cwd=tmp_path, check=True)

    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        weights = [m.file_size for m in archive.infolist() if m.filename.endswith(".onnx")]
    assert len(weights) == 5
    assert sum(weights) < 10e6
    run(sys.executable, "-m", "venv", "clean")
    run("clean/bin/pip", "install", "--quiet", "--no-compile", f"{wheel}[qt,notebook]")
    run("clean/bin/edgemrf", "segment", "--sample", "-o", "results")
    assert (tmp_path / "results/phantom/report.html").exists()
    run("clean/bin/python", "-c", STRANGER)


def blocks(page, language):
    found = re.findall(rf"^ *```{language}\n(.*?)^ *```", page.read_text("utf-8"), re.M | re.S)
    return [textwrap.dedent(block) for block in found]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_docs_examples_run_and_their_links_lead_somewhere(
    page, dicom_folder, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    (tmp_path / "scans").mkdir()
    (tmp_path / "scans/p01").symlink_to(dicom_folder)
    names = {}
    for code in blocks(page, "python"):
        exec(code, names)
    for line in "".join(blocks(page, "sh")).splitlines():
        if line.startswith("edgemrf "):
            _parser().parse_args(shlex.split(line, comments=True)[1:])
    for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / link).exists(), link


def test_the_reference_is_that_of_the_docstrings_and_has_every_public_name():
    page = reference.PAGE.read_text("utf-8")
    assert page == reference.page(), "run scripts/reference.py"
    assert sorted(re.findall(r"^### (\w+)", page, re.M)) == sorted(em.__all__)
    assert "None\n" not in re.findall(r"^- .*?: (.*\n)", page, re.M)
