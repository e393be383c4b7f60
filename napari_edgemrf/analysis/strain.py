"""Lagrangian strain from end-diastole, in percent, from tracked tissue. Shortening is negative."""

from dataclasses import dataclass

import numpy as np

from .. import contours
from ..arrays import Array
from ..data.work import Work, in_step
from .indices import Indices
from .regional import RINGS, SEGMENTS, is_wall, mean_by_segment, segment_weights

# Early filling is over within this share of the time from end-systole to the next beat.
EARLY_DIASTOLE = 0.6


@dataclass(frozen=True)
class Strain:
    """The left ventricle's strain, over the slices that it fills throughout the beat.

    It is Lagrangian from ED, in percent, by the 16 AHA segments. Shortening is negative.

    Attributes
    ----------
    circumferential, radial : (frame, segment), of the mid-wall's length and the wall's thickness
    global_circumferential, global_radial : (frame,), over the whole wall
    rotation_degrees : (frame, 3) of the base, the middle and the apex; anticlockwise seen from the
        apex is positive
    systolic_rate_per_s, early_diastolic_rate_per_s : the peaks of the global circumferential rate
    time_to_peak_ms : (segment,), from ED to the least circumferential strain

    Examples
    --------
    >>> result.strain().peak_circumferential
    """

    circumferential: Array
    radial: Array
    global_circumferential: Array
    global_radial: Array
    rotation_degrees: Array
    systolic_rate_per_s: float | None
    early_diastolic_rate_per_s: float | None
    time_to_peak_ms: Array | None
    slices: tuple[int, ...]
    names: tuple[str, ...] = SEGMENTS

    @property
    def peak_circumferential(self) -> Array:
        """(segment,) each one's greatest shortening."""
        return np.asarray(self.circumferential.min(axis=0))

    @property
    def peak_radial(self) -> Array:
        """(segment,) each one's greatest thickening."""
        return np.asarray(self.radial.max(axis=0))

    def scalars(self) -> dict[str, float | None]:
        """The global values, as `Indices` names them."""
        twist = self.rotation_degrees[:, -1] - self.rotation_degrees[:, 0]
        times = self.time_to_peak_ms
        return {
            "gcs_percent": float(self.global_circumferential.min()),
            "grs_percent": float(self.global_radial.max()),
            "gcs_systolic_rate_s": self.systolic_rate_per_s,
            "gcs_diastolic_rate_s": self.early_diastolic_rate_per_s,
            "time_to_peak_ms": None if times is None else float(np.nanmean(times)),
            "dispersion_ms": None if times is None else float(np.nanstd(times)),
            "twist_degrees": None
            if np.isnan(twist).any()
            else float(twist[np.abs(twist).argmax()]),
        }


def strain_of(work: Work, indices: Indices) -> Strain | None:
    """None without tracked tissue, or if the base or the apex passes through every slice."""
    work = in_step(work)
    if work.tissue is None or work.orientation is None or indices.relative_volume is None:
        return None
    tissue = work.tissue * work.acquisition.pixel_mm
    thickness = np.linalg.norm(tissue[:, :, 2] - tissue[:, :, 0], axis=-1)
    whole = (work.of("endo").share >= 0.9) & is_wall(thickness).all(axis=-1)
    if not len(slices := np.flatnonzero(whole.all(axis=0))):
        return None
    ed = int(indices.relative_volume.argmax()) if indices.ed_frame is None else indices.ed_frame
    middle, thickness = tissue[:, slices, 1], thickness[:, slices]
    weights, lengths = segment_weights(middle[ed], work.orientation), _lengths(middle)
    by_segment = [_change(mean_by_segment(each, weights), ed) for each in (lengths, thickness)]
    around, across = (_change(each.sum(axis=(1, 2)), ed) for each in (lengths, thickness))

    turns = (middle - contours.centroid(middle)[:, :, None]) @ np.array([1j, 1])
    turned = mean_by_segment(work.orientation.turn * np.angle(turns / turns[ed], deg=True), weights)
    rotation = np.stack([turned[:, at : at + n].mean(axis=1) for at, n, _ in RINGS], axis=1)
    timing = _timing(work, indices.heart_rate_bpm, ed, around, by_segment[0])
    return Strain(
        by_segment[0], by_segment[1], around, across, rotation, *timing, (*slices.tolist(),)
    )


def local_circumferential(work: Work, ed: int, arcs: int) -> Array:
    """(frame, slice, arc) strain of the mid-wall's equal arcs; NaN where it is not tracked."""
    assert work.tissue is not None
    lengths = _lengths(work.tissue[:, :, 1] * work.acquisition.pixel_mm)
    lengths = lengths.reshape(*lengths.shape[:2], arcs, -1).sum(axis=-1)
    frames = (ed + np.array(work.lags or [0] * lengths.shape[1])) % len(lengths)
    return np.asarray(100 * (lengths / lengths[frames, np.arange(len(frames))] - 1))


def _lengths(walls: Array) -> Array:
    """The length of wall that each point stands for."""
    steps = np.linalg.norm(np.roll(walls, -1, axis=-2) - walls, axis=-1)
    return np.asarray((steps + np.roll(steps, 1, axis=-1)) / 2)


def _change(sizes: Array, ed: int) -> Array:
    return np.asarray(100 * (sizes / sizes[ed] - 1))


def _timing(
    work: Work, rate_bpm: float | None, ed: int, curve: Array, segments: Array
) -> tuple[float | None, float | None, Array | None]:
    """The rates and times within the beat that follows ED, never across the end of the frames."""
    if not (frame_ms := work.acquisition.frame_ms):
        return None, None, None
    frames = len(curve)
    rates = np.diff(curve, append=np.nan) * 10 / frame_ms
    order = np.roll(np.arange(frames), -ed) if work.acquisition.cyclic else np.arange(ed, frames)
    beat_frames = round(60_000 / rate_bpm / frame_ms) if rate_bpm else frames
    order = order[:beat_frames]
    peak = int(curve[order].argmin())
    systole = rates[order[:peak]]
    early = rates[order[peak : peak + round(EARLY_DIASTOLE * (beat_frames - peak))]]
    times = np.where(np.isnan(segments[0]), np.nan, segments[order].argmin(axis=0) * frame_ms)
    return (
        float(np.nanmin(systole)) if np.isfinite(systole).any() else None,
        float(np.nanmax(early)) if np.isfinite(early).sum() > 2 else None,
        times,
    )
