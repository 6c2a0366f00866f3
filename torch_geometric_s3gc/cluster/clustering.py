import functools
from dataclasses import dataclass

from torch import Tensor

from .context import ClusteringContext
from .hierarchy import Hierarchy, build_hierarchy
from .model_selection import Selection
from .partition import Partition, compute_partition
from .stability import compute_stability


@dataclass
class Clustering:
    """A partition, with its hierarchy and stability computed on first access.

    In a distributed fit they are computed eagerly, by collective operations.
    """

    context: ClusteringContext
    partition: Partition
    selection: Selection

    @classmethod
    def compute(
        cls, context: ClusteringContext, n_clusters: int | None
    ) -> 'Clustering':
        """Finds ``n_clusters`` clusters; :obj:`None` selects their number."""
        clustering = cls(context, *compute_partition(context, n_clusters))
        if context.communicator.world_size > 1:
            _ = clustering.hierarchy, clustering.stability
        return clustering

    @functools.cached_property
    def hierarchy(self) -> Hierarchy:
        return build_hierarchy(self.context, self.partition.labels)

    @functools.cached_property
    def stability(self) -> Tensor:
        return compute_stability(
            self.context, self.selection, self.partition.labels
        )
