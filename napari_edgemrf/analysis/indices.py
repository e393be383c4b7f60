"""Volumes, ejection fraction, mass and rates. What cannot be known is None."""

import math
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from ..arrays import Array
from ..data.acquisition import Acquisition
from ..data.work import Work

MYOCARDIUM_G_PER_ML = 1.05
MIN_SLICES = 4


def _index(label: str, unit: str = "") -> Any:
    return field(default=None, metadata={"label": label, "unit": unit})


@dataclass(frozen=True)
class Indices:
    """A study's numbers. Each is None if it cannot be known, and `notes` then says why.

    Attributes
    ----------
    volume_ml, rv_volume_ml : the left ventricle's cavity and the right ventricle on each frame
    relative_volume : the first as a share of its largest, known even without the spacing
    area_mm2 : (frame, slice) area of the cavity
    notes : what a careful reader must know before using the numbers
    """

    ef_percent: float | None = _index("Ejection fraction", "%")
    edv_ml: float | None = _index("End-diastolic volume", "ml")
    esv_ml: float | None = _index("End-systolic volume", "ml")
    sv_ml: float | None = _index("Stroke volume", "ml")
    mass_g: float | None = _index("Mass", "g")
    rv_ef_percent: float | None = _index("RV ejection fraction", "%")
    rv_edv_ml: float | None = _index("RV end-diastolic volume", "ml")
    rv_esv_ml: float | None = _index("RV end-systolic volume", "ml")
    rv_sv_ml: float | None = _index("RV stroke volume", "ml")
    papillary_mass_g: float | None = _index("Papillary mass", "g")
    ed_frame: int | None = _index("ED frame")
    es_frame: int | None = _index("ES frame")
    ed_slices: float | None = _index("Slices at ED")
    es_slices: float | None = _index("Slices at ES")
    heart_rate_bpm: float | None = _index("Heart rate", "/min")
    cardiac_output_l_min: float | None = _index("Cardiac output", "l/min")
    peak_ejection_ml_s: float | None = _index("Peak ejection rate", "ml/s")
    peak_filling_ml_s: float | None = _index("Peak filling rate", "ml/s")
    bsa_m2: float | None = _index("Body surface area", "m²")
    edv_ml_m2: float | None = _index("EDV index", "ml/m²")
    esv_ml_m2: float | None = _index("ESV index", "ml/m²")
    sv_ml_m2: float | None = _index("SV index", "ml/m²")
    mass_g_m2: float | None = _index("Mass index", "g/m²")
    cardiac_index_l_min_m2: float | None = _index("Cardiac index", "l/min/m²")
    volume_ml: Array | None = field(default=None, repr=False, compare=False)
    rv_volume_ml: Array | None = field(default=None, repr=False, compare=False)
    relative_volume: Array | None = field(default=None, repr=False, compare=False)
    area_mm2: Array | None = field(default=None, repr=False, compare=False)
    notes: tuple[str, ...] = ()

    @property
    def key_frames(self) -> list[int]:
        """ED and ES, as far as they are known; otherwise frame 0."""
        return [frame for frame in (self.ed_frame, self.es_frame) if frame is not None] or [0]

    def scalars(self) -> dict[str, float | None]:
        """The single numbers, by name."""
        return {name: getattr(self, name) for name in LABELS}

    def curve(self) -> tuple[Array | None, str]:
        """The volume on each frame in the best unit known, and a label for it."""
        if self.volume_ml is not None or self.relative_volume is None:
            return self.volume_ml, "Volume (ml)"
        return 100 * self.relative_volume, "Size (% of largest)"

    def headline(self) -> str:
        """The main numbers in one line."""
        short = {"EF": "ef_percent", "EDV": "edv_ml", "ESV": "esv_ml", "mass": "mass_g"}
        short["RV EF"] = "rv_ef_percent"
        known = {k: (getattr(self, name), LABELS[name][1]) for k, name in short.items()}
        parts = [
            f"{k} {value:.1f} {unit}" for k, (value, unit) in known.items() if value is not None
        ]
        return ", ".join(parts) or "No ejection fraction or volumes"

    def rows(self) -> list[tuple[str, str]]:
        """The known numbers as (label, value with its unit), for a table."""
        rows = []
        for name, (label, unit) in LABELS.items():
            if (value := getattr(self, name)) is not None:
                digits = 0 if isinstance(value, int) else 2 if unit == "m²" else 1
                rows.append((label, f"{value:.{digits}f} {unit}".strip()))
        return rows


LABELS: dict[str, tuple[str, str]] = {
    spec.name: (spec.metadata["label"], spec.metadata["unit"])
    for spec in fields(Indices)
    if spec.metadata
}


def slab_thickness(acquisition: Acquisition) -> Array:
    """How much of the long axis each slice stands for: half-way to each neighbour."""
    positions = acquisition.slice_positions
    return np.abs(np.gradient(positions)) if len(positions) > 1 else np.ones(1)


def ml_per_pixel(acquisition: Acquisition) -> Array:
    """(slice,) volume of one pixel. One of unknown size is taken as a cubic millimetre."""
    return np.asarray(acquisition.pixel_mm.prod() * slab_thickness(acquisition) / 1000)


def volume_ml(area_px: Array, share: Array, acquisition: Acquisition) -> Array:
    """The volume on each frame, from (frame, slice) areas and shares."""
    return np.asarray((area_px * share) @ ml_per_pixel(acquisition))


def papillary_area_px(work: Work) -> Array:
    """(frame, slice) area of the muscle inside the cavity."""
    images = work.acquisition.shape[:2]
    if work.papillary_pixels is None:
        return np.zeros(images)
    places = np.ravel_multi_index(tuple(work.papillary_pixels[:, :2].T), images)
    return np.bincount(places, minlength=math.prod(images)).reshape(images)


def cavity_area_px(work: Work) -> Array:
    """(frame, slice) area of the left ventricle's cavity by the work's convention."""
    muscle = papillary_area_px(work) * (work.papillary == "mass")
    return np.maximum(work.of("endo").area_px - muscle, 0)


def measure(work: Work) -> Indices:
    """The indices of a study's contours."""
    acquisition, endo = work.acquisition, work.of("endo")
    spacing, notes = acquisition.spacing, [*acquisition.notes, *work.findings]
    ed_frame, es_frame = work.edits.ed_frame, work.edits.es_frame
    cavity = volume_ml(cavity_area_px(work), endo.share, acquisition)
    whole = volume_ml(work.of("epi").area_px, work.of("epi").share, acquisition)
    areas = cavity_area_px(work) * (endo.share > 0) * acquisition.pixel_mm.prod()
    known: dict[str, Any] = {"area_mm2": areas if spacing else None}
    if work.papillary == "mass" and work.papillary_pixels is None:
        notes.append("These contours have no papillary muscles marked, so those count as cavity.")
    stacked = acquisition.shape[1] >= MIN_SLICES
    if not stacked:
        notes.append("Three slices or fewer give areas, but no volumes or ejection fraction.")
    elif not spacing:
        notes.append("The spacing is unknown, so there are no millilitres or grams.")
    if not cavity.any():
        return Indices(**known, notes=(*notes, "There are no contours to measure."))

    closed = acquisition.cyclic and _closes(cavity)
    ed, es, why_not = _phases(acquisition, cavity, areas, closed)
    ed, es = ed if ed_frame is None else ed_frame, es if es_frame is None else es_frame
    if why_not and None in (ed, es):
        notes.append(why_not)
    known |= {"ed_frame": ed, "es_frame": es, "relative_volume": cavity / cavity.max()}
    for name, frame in [("ed_slices", ed), ("es_slices", es)]:
        known[name] = None if frame is None else float(endo.share[frame].sum())

    beat_ms = acquisition.beat_ms
    if (
        not beat_ms
        and closed
        and acquisition.frame_ms
        and len(cavity) * acquisition.frame_ms < 2500
    ):
        beat_ms = len(cavity) * acquisition.frame_ms
    known["heart_rate_bpm"] = beat_ms and 60_000 / beat_ms
    if stacked and spacing:
        known["volume_ml"] = cavity
        if ed is not None:
            known["edv_ml"] = float(cavity[ed])
            if whole[ed]:
                known["mass_g"] = float(MYOCARDIUM_G_PER_ML * (whole[ed] - cavity[ed]))
            if work.papillary_pixels is not None:
                muscle = volume_ml(papillary_area_px(work), endo.share, acquisition)
                known["papillary_mass_g"] = float(MYOCARDIUM_G_PER_ML * muscle[ed])
        if es is not None:
            known["esv_ml"] = float(cavity[es])
    if stacked and ed is not None and es is not None:
        stroke = float(cavity[ed] - cavity[es])
        if stroke < 0 or not cavity[es]:
            notes.append("There is no ejection fraction: ES has no contours, or is larger than ED.")
        else:
            known["ef_percent"] = fraction = 100 * stroke / float(cavity[ed])
            if not 5 <= fraction <= 90:
                notes.append(f"An ejection fraction of {fraction:.0f}% is unlikely in life.")
            if spacing:
                known |= _flows(acquisition, cavity, stroke, beat_ms, closed)
    if stacked:
        known |= _right_ventricle(work, ed, es)
    return Indices(**known, **_per_surface(acquisition, known), notes=tuple(notes))


def _right_ventricle(work: Work, ed: int | None, es: int | None) -> dict[str, Any]:
    """Its indices at the left ventricle's ED and ES."""
    found, known = work.of("rv"), work.acquisition
    volumes = volume_ml(found.area_px, found.share, known)
    sizes: dict[str, Any] = {"rv_volume_ml": volumes} if volumes.any() else {}
    fraction = None
    if ed is not None and es is not None and volumes[ed] and volumes[es]:
        edv, esv = float(volumes[ed]), float(volumes[es])
        sizes |= {"rv_edv_ml": edv, "rv_esv_ml": esv}
        if edv >= esv:
            sizes["rv_sv_ml"], fraction = edv - esv, 100 * (1 - esv / edv)
    return {"rv_ef_percent": fraction, **(sizes if known.spacing else {})}


def _closes(volumes: Array) -> bool:
    """False for a part of a beat that was given as a cycle: it jumps back to its start."""
    jump = abs(volumes[-1] - volumes[0])
    return bool(jump <= max(1.5 * np.abs(np.diff(volumes)).max(), 0.4 * np.ptp(volumes)))


def _phases(
    acquisition: Acquisition, volumes: Array, areas: Array, closed: bool
) -> tuple[int | None, int | None, str]:
    """The ED and ES frames, or None for both and the reason."""
    if len(volumes) == 1:
        return None, None, "One frame has no ED, ES or ejection fraction."
    ed, es = int(volumes.argmax()), int(volumes.argmin())
    if not acquisition.linked or len(volumes) == 2:
        return ed, es, ""
    if (not closed or len(volumes) > 60) and not _in_step(areas):
        why = "The slices do not beat in step, so no frame is ED or ES for all of them."
        return None, None, why
    if closed:
        return ed, es, ""
    swing = np.ptp(volumes)
    refills = min(volumes[: es + 1].max(), volumes[es:].max()) - volumes[es] > 0.05 * swing
    # ED is followed by ejection. A sequence may end a little fuller than it began.
    ejects = volumes - np.minimum.accumulate(volumes[::-1])[::-1] > 0.5 * swing
    ed = int(np.where(ejects, volumes, 0).argmax())
    at_rest = volumes[0] - volumes[1] < 0.35 * np.abs(np.diff(volumes)).max()
    began_in_time = ed > 1 or at_rest or acquisition.triggered
    if refills and ejects[ed] and began_in_time and volumes[ed] > volumes.max() - 0.05 * swing:
        return ed, es, ""
    return None, None, "The frames are a part of a beat that misses ED or ES, so neither is given."


def _in_step(areas: Array) -> bool:
    """Whether the slices empty together, which those of a real-time scan do not."""
    swings = areas[:, (areas > 0).all(axis=0)]
    return bool(swings.sum(axis=1).std() >= 0.8 * swings.std(axis=0).sum())


def _flows(
    acquisition: Acquisition, volumes: Array, stroke_ml: float, beat_ms: float | None, closed: bool
) -> dict[str, float | None]:
    flows = {"sv_ml": stroke_ml, "cardiac_output_l_min": beat_ms and stroke_ml * 60 / beat_ms}
    if acquisition.frame_ms and acquisition.linked:
        rates = np.diff(volumes, append=volumes[:1] if closed else []) * 1000 / acquisition.frame_ms
        flows["peak_ejection_ml_s"] = float(-rates.min())
        if closed or rates.argmax() < len(rates) - 2:
            flows["peak_filling_ml_s"] = float(rates.max())
    return flows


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
