"""Many studies: finding them, segmenting them, and the table of their results."""
