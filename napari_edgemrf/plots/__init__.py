"""Figures, each drawn on matplotlib axes that you pass, or on new ones.

Examples
--------
>>> em.plots.volume_curve(result.indices()).figure.savefig("volumes.png")
"""

from .figures import bland_altman, bullseye, shortening, strain_curves, unrolled, volume_curve

__all__ = ["bland_altman", "bullseye", "shortening", "strain_curves", "unrolled", "volume_curve"]
