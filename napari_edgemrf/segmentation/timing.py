"""Slices whose frames start at another moment of the beat than the others'."""

import numpy as np

from ..arrays import Array

MIN_FRAMES, MIN_SLICES = 8, 3
# A slice takes part if its cavity changes by this share of the most that any does.
MIN_SWING = 0.12
# Correlations with the others' contraction.
MATCHING, WORTHWHILE_GAIN = 0.85, 0.06
# A failing heart's apex can lag by a quarter of the beat, but gradually. Two slices side by side
# that contract this much alike, this share of the beat apart, are the scanner's doing.
ALIKE, CLEAR_JUMP = 0.88, 0.18


def lags(sizes: Array) -> tuple[int, ...]:
    """How many frames each slice runs late, from a cycle's (frame, slice) sizes; or nothing."""
    frames, swing = len(sizes), sizes.std(axis=0)
    beating = np.flatnonzero(swing > MIN_SWING * swing.max())
    if frames < MIN_FRAMES or len(beating) < MIN_SLICES:
        return ()
    curves = ((sizes - sizes.mean(axis=0))[:, beating] / swing[beating]).T
    spectra, shifts = np.fft.rfft(curves), (np.arange(frames) + frames // 2) % frames - frames // 2

    def correlations(template: Array) -> Array:
        each = np.fft.irfft(spectra * np.conj(np.fft.rfft(template / template.std())), frames)
        # Of several beats, take the nearest.
        return np.asarray(each / frames - 0.1 * np.abs(shifts) / frames)

    beside = np.array([correlations(curve)[place + 1] for place, curve in enumerate(curves[:-1])])
    apart = np.abs(shifts[beside.argmax(axis=1)]) >= CLEAR_JUMP * frames
    if not (jumps := (apart & (beside.max(axis=1) > ALIKE)).sum()):
        return ()

    # The others' contraction is that of the slice with which most agree as they stand.
    agreement = (curves @ curves.T / frames > MATCHING) @ swing[beating]
    best = correlations(curves[agreement.argmax()]).argmax(axis=1)
    kept = np.abs(shifts[best]) <= frames / 10
    best -= round(np.average(shifts[best][kept], weights=swing[beating][kept]))
    aligned = [np.roll(curve, -lag) for curve, lag in zip(curves, best, strict=True)]
    match = correlations(np.average(aligned, axis=0, weights=swing[beating]))
    matching, late = match.max(axis=1) > MATCHING, match.argmax(axis=1)
    worthwhile = matching & (match.max(axis=1) - match[:, 0] > WORTHWHILE_GAIN)
    # Beside one or two jumps, the other slices keep their own small delays.
    worthwhile &= (jumps > 2) | (np.abs(shifts[late]) >= CLEAR_JUMP * frames - 1)
    found = np.zeros(sizes.shape[1], int)
    found[beating] = np.where(worthwhile, shifts[late], 0)
    return tuple(found.tolist()) if found.any() else ()
