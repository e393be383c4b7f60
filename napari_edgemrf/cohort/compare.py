"""Agreement between two results folders: two readers, or a reader and the model."""

import numpy as np

from .. import plots
from ..analysis.indices import LABELS
from ..analysis.metrics import Agreement
from ..arrays import PathLike
from ..data.checking import checking_arguments
from ..errors import EdgeMRFError
from ..io.atomic import writing
from ..io.results_folder import ResultsFolder
from ..result import load

COMPARED = ("ef_percent", "edv_ml", "esv_ml", "mass_g", "rv_ef_percent", "rv_edv_ml")


@checking_arguments
def compare(
    first: PathLike, second: PathLike, plot: PathLike | None = None
) -> dict[str, Agreement]:
    """Bias and limits of agreement, second less first, for the studies that both folders hold.

    Studies are paired by their images. Failed and excluded ones are left out. With `plot`, also
    writes the Bland-Altman plots as a picture.
    """
    ours, theirs = _indices(first), _indices(second)
    shared = sorted(ours.keys() & theirs.keys())
    pairs = {}
    for name in COMPARED:
        values = np.array([[ours[key][name], theirs[key][name]] for key in shared], float)
        if len(values := values[np.isfinite(values).all(axis=-1)] if shared else values):
            pairs[name] = values.T
    if not pairs:
        raise EdgeMRFError(f"{first} and {second} have no measured study in common.")
    agreements = {name: Agreement.of(b - a) for name, (a, b) in pairs.items()}
    if plot is not None:
        from matplotlib.figure import Figure

        figure = Figure((3.6 * len(pairs), 3.4), layout="constrained")
        for place, (name, found) in enumerate(agreements.items(), 1):
            lines, label = (found.bias, found.lower, found.upper), "{} ({})".format(*LABELS[name])
            plots.bland_altman(*pairs[name], lines, label, figure.add_subplot(1, len(pairs), place))  # type: ignore[call-arg]
        with writing(plot) as draft:
            if draft.suffix[1:].lower() not in figure.canvas.get_supported_filetypes():
                raise EdgeMRFError(f"Name the plot with .png, .svg or .pdf, not {draft.name}.")
            figure.savefig(draft, dpi=130)
    return agreements


def _indices(path: PathLike) -> dict[tuple[str, int], dict[str, float | None]]:
    """From the saved work itself, so that corrections count as soon as they are saved."""
    folder = ResultsFolder.existing(path)
    found: dict[tuple[str, int], dict[str, float | None]] = {}
    for record in sorted(folder.records(), key=lambda record: record.study):
        if not record.failed and record.review != "excluded":
            result, copy = load(folder.work(record)), 0
            while (result.images_digest, copy) in found:
                copy += 1
            found[result.images_digest, copy] = result.indices().scalars()
    return found
