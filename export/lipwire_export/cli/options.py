"""Options that several offline commands share."""

from typing import Annotated

import typer

from lipwire_export.methods import LipFeatures
from lipwire_export.speakers.methods import Clustering

Seed = Annotated[int, typer.Option(min=0, max=2**31, help="The same seed gives the same result.")]
Jobs = Annotated[int | None, typer.Option(min=1, help="Processes to use. By default, one a core.")]
Cluster = Annotated[str | None, typer.Option(help="Train the words on this dask scheduler.")]
ClusteringOption = Annotated[Clustering, typer.Option(help="How speakers' models start.")]
LipFeaturesOption = Annotated[LipFeatures, typer.Option(help="What the lip models see.")]
