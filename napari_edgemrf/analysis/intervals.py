"""How far each number may lie from a reader's."""

READER_SCATTER = {
    "ef_percent": 4.6,
    "edv_ml": 0.06,
    "esv_ml": 0.12,
    "mass_g": 0.1,
    "rv_ef_percent": 7.0,
    "rv_edv_ml": 0.1,
    "rv_esv_ml": 0.16,
}
"""What is assumed of each index's error before any study is seen, in the units of `Calibration`."""


def relative_error(name: str, ours: float, theirs: float) -> float:
    """In points for a percentage, and otherwise as a share of our value."""
    return ours - theirs if name.endswith("_percent") else 1 - theirs / ours
