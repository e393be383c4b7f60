"""Volumes, ejection fraction, mass and rates. What cannot be known is None."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Array
from ..data.acquisition import Acquisition
from ..data.work import Work, in_step
from . import checks, intervals, valve
from .beat import Beat, beat_ms, beat_of
from .indices import Indices
from .regional import greatest_thickness_mm
from .strain import strain_of
from .volumes import (
    MIN_SLICES,
    MYOCARDIUM_G_PER_ML,
    cavity_area_px,
    papillary_area_px,
    volume_ml,
    volume_of,
)


def measure(work: Work) -> Indices:
    """The indices of a study's contours, with their intervals and what the checks found."""
    known, stepped = work.acquisition, in_step(work)
    areas = cavity_area_px(work) * (work.of("endo").share > 0) * known.pixel_mm.prod()
    found = Indices(area_mm2=areas if known.spacing else None)
    beat = beat_of(stepped)
    if _is_measurable(stepped):
        numbers = _numbers(stepped, beat)
        found = replace(found, **numbers, **_per_surface(known, numbers))
        found = replace(found, **intervals.ends(stepped, found))
    findings = checks.run(checks.Subject(stepped, found, beat, work.lags))
    return replace(found, notes=(*known.notes, *work.findings, *findings))


def phases(work: Work) -> tuple[int | None, int | None]:
    """The frames of ED and ES as `measure` gives them, in a small share of its time."""
    stepped = in_step(work)
    return _chosen_phases(work, beat_of(stepped)) if _is_measurable(stepped) else (None, None)


def with_wall_motion(work: Work, indices: Indices) -> Indices:
    """`indices` with those that take longer: the greatest thickness, and any strain."""
    if indices.ed_frame is None:
        return indices
    strain = strain_of(work, indices)
    more: dict[str, Any] = strain.scalars() if strain else {}
    if work.acquisition.spacing:
        more["max_thickness_mm"] = greatest_thickness_mm(work, indices.ed_frame)
    if indices.peak_ejection_ml_s is None and indices.edv_ml:  # the frames' order is in doubt
        more = {name: value for name, value in more.items() if not name.endswith(("_s", "_ms"))}
    return replace(indices, **more)


def _is_measurable(work: Work) -> bool:
    return bool(volume_of(work, "endo").any()) and not checks.is_scrambled(work)


def _chosen_phases(work: Work, beat: Beat) -> tuple[int | None, int | None]:
    ed, es = work.edits.ed_frame, work.edits.es_frame
    return beat.ed if ed is None else ed, beat.es if es is None else es


def _numbers(work: Work, beat: Beat) -> dict[str, Any]:
    acquisition, endo, edits = work.acquisition, work.of("endo"), work.edits
    cavity, (ed, es) = volume_of(work, "endo"), _chosen_phases(work, beat)
    length_ms = beat_ms(work, beat)
    known: dict[str, Any] = {
        "ed_frame": ed,
        "es_frame": es,
        "relative_volume": cavity / cavity.max(),
        "heart_rate_bpm": length_ms and 60_000 / length_ms,
    }
    for name, frame in [("ed_slices", ed), ("es_slices", es)]:
        known[name] = None if frame is None else float(endo.share[frame].sum())
    if ed is not None and (landmarks := edits.valve) is not None:
        known |= valve.motion(landmarks, ed)
    if acquisition.shape[1] < MIN_SLICES:
        return known

    left, right = _ventricle(cavity, ed, es), _ventricle(volume_of(work, "rv"), ed, es)
    sizes = left | {f"rv_{name}": value for name, value in right.items()}
    if ed is not None and (whole := volume_of(work, "epi")[ed]):
        sizes["mass_g"] = float(MYOCARDIUM_G_PER_ML * (whole - cavity[ed]))
    if ed is not None and work.papillary_pixels is not None:
        muscle = volume_ml(papillary_area_px(work), endo.share, acquisition)
        sizes["papillary_mass_g"] = float(MYOCARDIUM_G_PER_ML * muscle[ed])
    if "sv_ml" in left:
        sizes["cardiac_output_l_min"] = length_ms and left["sv_ml"] * 60 / length_ms
        sizes |= _peak_rates(acquisition, cavity, beat, length_ms)
    return known | {k: v for k, v in sizes.items() if acquisition.spacing or k.endswith("_percent")}


def _ventricle(volumes: Array, ed: int | None, es: int | None) -> dict[str, Any]:
    """A ventricle's indices. Both ventricles share the left one's ED and ES."""
    if not volumes.any():
        return {}
    known: dict[str, Any] = {"volume_ml": volumes}
    for name, frame in [("edv_ml", ed), ("esv_ml", es)]:
        if frame is not None and volumes[frame]:
            known[name] = float(volumes[frame])
    if known.get("edv_ml", 0) >= known.get("esv_ml", np.inf):
        known["sv_ml"] = known["edv_ml"] - known["esv_ml"]
        known["ef_percent"] = 100 * known["sv_ml"] / known["edv_ml"]
    return known


def _peak_rates(
    acquisition: Acquisition, volumes: Array, beat: Beat, length_ms: float | None
) -> dict[str, float]:
    """The steepest steps, but none across a part of the beat that was not sampled."""
    if not (acquisition.frame_ms and acquisition.linked and beat.smooth):
        return {}
    unsampled_ms = beat.count * (length_ms or 0) - len(volumes) * acquisition.frame_ms
    wraps = beat.closed and unsampled_ms < acquisition.frame_ms / 2
    rates = np.diff(volumes, append=volumes[:1] if wraps else []) * 1000 / acquisition.frame_ms
    peaks = {"peak_ejection_ml_s": float(-rates.min())}
    if wraps or rates.argmax() < len(rates) - 2:
        peaks["peak_filling_ml_s"] = float(rates.max())
    return peaks


def _per_surface(acquisition: Acquisition, known: dict[str, Any]) -> dict[str, Any]:
    """Values per body surface area, by Mosteller's formula."""
    if not (acquisition.height_cm and acquisition.weight_kg):
        return {}
    surface = (acquisition.height_cm * acquisition.weight_kg / 3600) ** 0.5
    names = {name: f"{name}_m2" for name in ("edv_ml", "esv_ml", "sv_ml", "mass_g")}
    names["cardiac_output_l_min"] = "cardiac_index_l_min_m2"
    indexed = {
        new: known[old] / surface for old, new in names.items() if known.get(old) is not None
    }
    return {"bsa_m2": surface, **indexed}
