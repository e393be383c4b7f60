"""Contours with known geometry."""

import numpy as np


def circle(radius, center=(0, 0), points=400):
    angles = np.linspace(0, 2 * np.pi, points, endpoint=False)
    return center + radius * np.stack([np.sin(angles), np.cos(angles)], axis=1)
