"""`python -m napari_edgemrf` is the `edgemrf` command."""

from .cli import run

run()
