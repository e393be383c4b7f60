"""Go on from work that another model or version made, changing only what the user corrects."""

from dataclasses import fields, replace

import numpy as np

from .. import __version__
from ..arrays import Array
from ..data.work import Contours
from ..result import Result
from .state import State

NOTE = "Some slices are as an earlier model or version left them."


def with_earlier(result: Result, state: State, saved: Result, then: State) -> Result:
    """The `result` of `state`, with the slices unchanged since `then` as they were `saved`.

    It keeps the saved provenance, so that this holds when it is opened again, and gains no
    structure or papillary muscle unless an edit asks for it.
    """
    made = saved.provenance
    is_current = (made.model_digest, made.version) == (state.model.digest, __version__)
    now, before = state.settings(), then.settings()
    if is_current or any(now[name] != before[name] for name in ("model", "theta", "spacing")):
        return result
    edits, slices = state.edits, range(state.study.shape[1])
    kept = np.array([edits.on_slice(z) == then.edits.on_slice(z) for z in slices])
    if not np.array_equal(edits.valve, then.edits.valve):  # type: ignore[arg-type]
        kept &= (result.of("endo").share == saved.of("endo").share).all(axis=0)
    asked = {pin.wall for pin in edits.pins} | {k[0] for k, v in edits.counted().items() if v}
    found = {}
    for name, new in result.contours.items():
        if name in saved.contours:
            found[name] = _mixed(saved.contours[name], new, kept)
        elif name in asked:
            found[name] = new
    muscle = result.papillary_pixels if edits.papillary else None
    if saved.papillary_pixels is not None and result.papillary_pixels is not None:
        old, own = saved.papillary_pixels, result.papillary_pixels
        muscle = np.concatenate([old[kept[old[:, 1]]], own[~kept[own[:, 1]]]])
    same_insertion = edits.insertion == then.edits.insertion
    return replace(
        result,
        contours=found,
        centers=np.where(kept[:, None], saved.centers, result.centers),
        provenance=made,
        orientation=saved.orientation if same_insertion else result.orientation,
        findings=saved.findings if kept.all() else tuple(dict.fromkeys([*saved.findings, NOTE])),
        papillary_pixels=muscle,
        signs=saved.signs,
        lags=saved.lags,
    )


def _mixed(old: Contours, new: Contours, kept: Array) -> Contours:
    arrays = {spec.name: getattr(new, spec.name).copy() for spec in fields(Contours)}
    for name, array in arrays.items():
        array[:, kept] = getattr(old, name)[:, kept]
    return Contours(**{k: v.astype(getattr(old, k).dtype) for k, v in arrays.items()})
