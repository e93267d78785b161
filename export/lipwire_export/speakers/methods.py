"""Names of the clustering methods. The command line needs them before any numerical library is loaded."""

from enum import StrEnum


class Clustering(StrEnum):
    """What chooses the number and the starting centres of each speaker's Gaussians."""

    BOUNDARY_SUBTRACTIVE = "boundary-subtractive"
    INCREMENTAL = "incremental-k-means"
    FAST_GLOBAL = "fast-global-k-means"
