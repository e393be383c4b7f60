"""`python -m napari_edgemrf` is the `edgemrf` command."""

from .cli import main

raise SystemExit(main())
