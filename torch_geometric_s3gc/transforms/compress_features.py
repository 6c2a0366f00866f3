from collections.abc import Iterable
from typing import Any, Self

import torch
from torch import Tensor
from torch.utils.data import get_worker_info
from torch_geometric.data import Batch, Data
from torch_geometric.data.datapipes import functional_transform
from torch_geometric.transforms import BaseTransform

from ..data.edge_list import DUPLICATE_REDUCTIONS, EdgeList
from ..data.features import Features, read_features
from ..preprocessing.pca import Projection
from ..preprocessing.spectral_embedding import SpectralEmbedding
from ..runtime import Workspace
from ..utils.validation import check_choice, check_integer

NUM_SPECTRAL_ITERATIONS = 12


@functional_transform('compress_features')
class CompressFeatures(BaseTransform):
    r"""Replaces :obj:`x` with its centered principal components, in order of
    decreasing variance (functional name: :obj:`compress_features`).

    Sparse features are never densified: counts are weighted by TF-IDF, and rows
    are L2-normalized. Dense features are standardized, with outliers clipped.

    The scaling and the basis are fitted once, by :meth:`fit` or otherwise on
    the first graph, so all graphs are mapped to the same feature space.

    A graph without :obj:`x` gets the leading eigenvectors of its
    degree-regularized adjacency matrix. These are specific to that graph.

    Args:
        out_channels (int, optional): The maximum number of output columns.
            (default: :obj:`128`)
        seed (int, optional): The seed of the randomized SVD.
            (default: :obj:`0`)
        duplicates (str, optional): Whether duplicate edges in one direction
            merge into the :obj:`'sum'` or the :obj:`'max'` of their weights.
            (default: :obj:`'sum'`)
    """

    def __init__(
        self, out_channels: int = 128, seed: int = 0, *, duplicates: str = 'sum'
    ) -> None:
        self.out_channels = check_integer('out_channels', out_channels)
        self.seed = check_integer('seed', seed, low=0)
        self.duplicates = check_choice(
            'duplicates', duplicates, DUPLICATE_REDUCTIONS
        )
        self.projection: Projection | None = None

    def fit(self, data: Data | Iterable[Data]) -> Self:
        r"""Fits the scaling and the basis, replacing any earlier fit.

        Args:
            data (Data or iterable of Data): One graph, or several, such as a
                dataset, whose features are concatenated.
        """
        if isinstance(data, Data):
            x = data.x
        else:
            x = Batch.from_data_list([Data(x=graph.x) for graph in data]).x
        self.projection = None
        if x is not None:
            self._fit_projection(read_features(x))
        return self

    def forward(self, data: Data) -> Data:
        if data.x is None:
            data.x = self._compute_spectral_features(data)
            return data
        features = read_features(data.x)
        if self.projection is None:
            if get_worker_info() is not None:
                raise ValueError(
                    "Call 'CompressFeatures.fit' before starting loader "
                    'workers; each worker would fit a different basis'
                )
            self._fit_projection(features)
        data.x = self._project(features).to(features.device)
        return data

    def transform(self, x: Any) -> Tensor:
        r"""Compresses the raw features of new nodes with the fitted basis."""
        return self._project(read_features(x))

    def _fit_projection(self, features: Features) -> None:
        generator = torch.Generator().manual_seed(self.seed)
        self.projection = Projection.fit(features, self.out_channels, generator)

    def _project(self, features: Features) -> Tensor:
        if self.projection is None:
            raise ValueError(
                "'CompressFeatures' is not fitted; call 'fit' on a graph with "
                "'x' first"
            )
        basis = self.projection.basis
        if features.shape[1] != len(basis):
            raise ValueError(
                f"'x' has {features.shape[1]} columns, but 'CompressFeatures' "
                f"was fitted on {len(basis)}; call 'fit' to refit it"
            )
        features = features.to(basis.device)
        return self.projection(features, _create_workspace(features))

    def _compute_spectral_features(self, data: Data) -> Tensor:
        if self.projection is not None:
            raise ValueError(
                "The graph has no 'x', but 'CompressFeatures' was fitted on "
                f"{len(self.projection.basis)} columns; call 'fit' to refit it"
            )
        adjacency = EdgeList.from_data(data).to_adjacency(
            duplicates=self.duplicates
        )
        workspace = _create_workspace(adjacency)
        embedding = SpectralEmbedding(
            adjacency, self.out_channels, self.seed, workspace
        )
        return embedding.run_iterations(NUM_SPECTRAL_ITERATIONS).float()

    def __repr__(self) -> str:
        arguments = f'{self.out_channels}, seed={self.seed}'
        if self.duplicates != 'sum':
            arguments += f', duplicates={self.duplicates!r}'
        return f'{type(self).__name__}({arguments})'


def _create_workspace(matrix: Features) -> Workspace:
    return Workspace.on_device(matrix.shape[0], matrix.device)
