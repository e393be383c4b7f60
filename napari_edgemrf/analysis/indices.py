"""A study's numbers, and how they are shown."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from ..arrays import Array

MAIN = {
    "ef_percent": "EF",
    "edv_ml": "EDV",
    "esv_ml": "ESV",
    "mass_g": "mass",
    "rv_ef_percent": "RV EF",
}
"""The indices of a headline, with their short names."""


def _index(label: str, unit: str = "") -> Any:
    return field(default=None, metadata={"label": label, "unit": unit})


@dataclass(frozen=True)
class Indices:
    """A study's numbers. Each is None if it cannot be known, and `notes` then says why.

    Volumes need the spacing and four slices or more. Ejection fractions need no spacing. Rates need
    timed frames, and strain needs linked ones.

    Attributes
    ----------
    ed_frame, es_frame : the frames of largest and smallest left-ventricular cavity, which both
        ventricles share
    ed_slices, es_slices : the sum of the slices' shares on those frames
    ef_percent, edv_ml, esv_ml, sv_ml : of the left ventricle
    rv_ef_percent, rv_edv_ml, rv_esv_ml, rv_sv_ml : of the right
    mass_g, papillary_mass_g, max_thickness_mm : at ED. Muscle weighs 1.05 g/ml, and papillary
        muscles count as cavity unless `papillary="mass"` was asked for.
    ef_low_percent, ef_high_percent, edv_low_ml, rv_ef_high_percent : with the like for each volume
        and the mass, the ends of an index's 90% interval
    gcs_percent, grs_percent, twist_degrees : the peaks of global circumferential and radial strain,
        and of the apex's turn against the base
    gcs_systolic_rate_s, gcs_diastolic_rate_s, time_to_peak_ms, dispersion_ms : the peak strain
        rates, and the mean and the standard deviation of the segments' times to peak
    mapse_mm, long_axis_shortening_percent : the peaks of the mitral annulus's descent, and of the
        change in its distance from the apex. They need confirmed `Landmarks`.
    heart_rate_bpm, cardiac_output_l_min, peak_ejection_ml_s, peak_filling_ml_s : the rates
    bsa_m2, edv_ml_m2, esv_ml_m2, sv_ml_m2, mass_g_m2, cardiac_index_l_min_m2 : Mosteller's body
        surface area, and values divided by it
    volume_ml, rv_volume_ml : the left ventricle's cavity and the right ventricle on each frame
    relative_volume : the first as a share of its largest, known even without the spacing
    area_mm2 : (frame, slice) area of the cavity
    notes : what a careful reader must know before using the numbers

    Examples
    --------
    >>> result.indices(height_cm=175, weight_kg=70).edv_ml_m2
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
    max_thickness_mm: float | None = _index("Greatest wall thickness", "mm")
    gcs_percent: float | None = _index("Circumferential strain", "%")
    grs_percent: float | None = _index("Radial strain", "%")
    gcs_systolic_rate_s: float | None = _index("Systolic strain rate", "/s")
    gcs_diastolic_rate_s: float | None = _index("Early diastolic rate", "/s")
    time_to_peak_ms: float | None = _index("Time to peak strain", "ms")
    dispersion_ms: float | None = _index("Its spread", "ms")
    twist_degrees: float | None = _index("Twist", "°")
    mapse_mm: float | None = _index("Mitral annular excursion", "mm")
    long_axis_shortening_percent: float | None = _index("Long-axis shortening", "%")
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
    ef_low_percent: float | None = _index("EF, low", "%")
    ef_high_percent: float | None = _index("EF, high", "%")
    edv_low_ml: float | None = _index("EDV, low", "ml")
    edv_high_ml: float | None = _index("EDV, high", "ml")
    esv_low_ml: float | None = _index("ESV, low", "ml")
    esv_high_ml: float | None = _index("ESV, high", "ml")
    sv_low_ml: float | None = _index("SV, low", "ml")
    sv_high_ml: float | None = _index("SV, high", "ml")
    mass_low_g: float | None = _index("Mass, low", "g")
    mass_high_g: float | None = _index("Mass, high", "g")
    rv_ef_low_percent: float | None = _index("RV EF, low", "%")
    rv_ef_high_percent: float | None = _index("RV EF, high", "%")
    rv_edv_low_ml: float | None = _index("RV EDV, low", "ml")
    rv_edv_high_ml: float | None = _index("RV EDV, high", "ml")
    rv_esv_low_ml: float | None = _index("RV ESV, low", "ml")
    rv_esv_high_ml: float | None = _index("RV ESV, high", "ml")
    rv_sv_low_ml: float | None = _index("RV SV, low", "ml")
    rv_sv_high_ml: float | None = _index("RV SV, high", "ml")
    volume_ml: Array | None = field(default=None, repr=False, compare=False)
    rv_volume_ml: Array | None = field(default=None, repr=False, compare=False)
    relative_volume: Array | None = field(default=None, repr=False, compare=False)
    area_mm2: Array | None = field(default=None, repr=False, compare=False)
    notes: tuple[str, ...] = ()

    @property
    def key_frames(self) -> list[int]:
        """ED and ES, as far as they are known; otherwise frame 0."""
        return [frame for frame in (self.ed_frame, self.es_frame) if frame is not None] or [0]

    @classmethod
    def of_row(cls, row: Mapping[str, Any]) -> "Indices":
        """The single numbers in a row of a summary."""
        return cls(**{name: row[name] for name in LABELS if name in row})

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
        parts = [f"{title} {shown}" for name, title in MAIN.items() if (shown := self.shown(name))]
        return ", ".join(parts) or "No ejection fraction or volumes"

    def rows(self) -> list[tuple[str, str]]:
        """The known numbers as (label, value with its unit and interval), for a table."""
        return [
            (label, self.shown(name))
            for name, (label, _) in LABELS.items()
            if getattr(self, name) is not None and not ("_low_" in name or "_high_" in name)
        ]

    def shown(self, name: str) -> str:
        """A number with its unit, and its interval in brackets; empty if it is unknown."""
        value, unit = getattr(self, name), LABELS[name][1]
        if value is None:
            return ""
        # A mouse's volumes are a few hundredths of a millilitre.
        small = unit in ("ml", "g") and (self.edv_ml or 10) < 10
        digits = 0 if isinstance(value, int) else 3 if small else 2 if unit in ("m²", "/s") else 1
        low, high = (getattr(self, end, None) for end in interval_names(name))
        rough = max(digits - 1, 0)
        interval = "" if low is None else f" ({low:.{rough}f}–{high:.{rough}f})"
        return f"{value:.{digits}f} {unit}".strip() + interval


LABELS: dict[str, tuple[str, str]] = {
    spec.name: (spec.metadata["label"], spec.metadata["unit"])
    for spec in fields(Indices)
    if spec.metadata
}


def interval_names(name: str) -> tuple[str, str]:
    """What the ends of an index's interval are called."""
    stem, _, unit = name.rpartition("_")
    return f"{stem}_low_{unit}", f"{stem}_high_{unit}"
