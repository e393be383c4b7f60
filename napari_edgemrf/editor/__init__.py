"""The controller that napari and the notebook share. It needs no screen."""
