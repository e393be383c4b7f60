"""The napari plugin: views of an `Editor`, with no logic of their own."""
