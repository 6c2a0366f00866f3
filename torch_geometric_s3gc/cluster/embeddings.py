import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..preprocessing.lloyd import compute_cluster_sums
from ..runtime import Workspace
from ..utils.chunking import concatenate_chunks


@dataclass(frozen=True)
class NodeEmbeddings:
    """The per-node matrices from which clusters are computed.

    Args:
        workspace: Determines which rows of ``z`` and ``x`` this rank holds.
        z: The embeddings of this rank's nodes. They are float32, but may be
            bfloat16 for a very large graph.
        x: The refinement features of this rank's nodes: the feature block,
            then the blocks of ``view_widths``. Version 1 models have spectral
            features after the feature block instead.
        informative_mask: For all nodes, whether the node's rows depend on edges
            or features. Other nodes are assigned to the largest cluster.
        num_feature_columns: The width of the feature block of ``x``.
        view_widths: The width of each view: an alternative to ``z``, such as
            the features after more hops of diffusion.
    """

    workspace: Workspace
    z: Tensor
    x: Tensor
    informative_mask: Tensor
    num_feature_columns: int
    view_widths: tuple[int, ...] = ()

    def __len__(self) -> int:
        return self.workspace.num_nodes

    @property
    def feature_columns(self) -> slice:
        """The columns of the feature block in ``[z, x]``."""
        return slice(self.z.size(1), self.z.size(1) + self.num_feature_columns)

    @property
    def view_columns(self) -> list[slice]:
        """The columns of each view in ``[z, x]``."""
        start = self.z.size(1) + self.x.size(1) - sum(self.view_widths)
        bounds = itertools.accumulate(self.view_widths, initial=start)
        return [slice(*pair) for pair in itertools.pairwise(bounds)]

    @property
    def num_columns(self) -> int:
        return self.z.size(1) + self.x.size(1)

    def get_local_rows(self, index: Tensor | slice) -> Tensor:
        """Returns the rows of ``[z, x]`` at this rank's local ``index``."""
        blocks = [
            x[index] if isinstance(index, slice) else x.index_select(0, index)
            for x in (self.z, self.x)
        ]
        shape = len(blocks[0]), self.num_columns
        out = self.z.new_empty(shape, dtype=torch.float32)
        out[:, : self.z.size(1)], out[:, self.z.size(1) :] = blocks
        return out

    def drop_unused_columns(
        self, weight: Tensor
    ) -> tuple['NodeEmbeddings', Tensor]:
        """Returns these rows and ``weight`` without the columns of ``z`` and of
        the last views, if ``weight`` is zero in them."""
        is_used = weight.any(0).tolist()
        z_width, widths = self.z.size(1), list(self.view_widths)
        start, stop = 0 if any(is_used[:z_width]) else z_width, len(is_used)
        while widths and not any(is_used[stop - widths[-1] : stop]):
            stop -= widths.pop()
        z, x = self.z[:, start:], self.x[:, : stop - z_width]
        used = replace(self, z=z, x=x, view_widths=tuple(widths))
        return used, weight[:, start:stop]

    def gather_rows(self, n_id: Tensor) -> Tensor:
        """Returns the rows of ``[z, x]`` at the global indices ``n_id``."""
        return self.workspace.gather_rows(self.get_local_rows, n_id)

    def map_nodes(
        self,
        function: Callable[[slice], tuple[Tensor, ...]],
        column_count: int = 0,
    ) -> list[Tensor]:
        """Calls ``function`` on each chunk of local rows, and concatenates each
        of its result vectors over the chunks and the ranks."""
        workspace = self.workspace
        chunks = workspace.split_rows(max(column_count, self.num_columns))
        results = concatenate_chunks(function, chunks, len(workspace))
        return [workspace.all_gather(vector) for vector in results]

    def compute_means(self, labels: Tensor, n_clusters: int) -> Tensor:
        """Returns the mean of ``[z, x]`` in each cluster, or 0 if it is empty,
        for the ``labels`` of all nodes."""
        local_labels = labels[self.workspace.local_slice]
        blocks = [
            compute_cluster_sums(matrix, local_labels, n_clusters)
            for matrix in (self.z, self.x)
        ]
        sizes = torch.bincount(labels, minlength=n_clusters).clamp_(min=1)
        sums = self.workspace.communicator.all_reduce(torch.cat(blocks, 1))
        return sums.div_(sizes[:, None]).float()
