import dataclasses
from collections.abc import Iterable
from typing import Self

import torch
import torch.nn.functional as F
import xxhash
from torch.utils.data import get_worker_info
from torch_geometric.data import Batch, Data
from torch_geometric.data.datapipes import functional_transform
from torch_geometric.transforms import BaseTransform

from ..data import Graph
from ..data.csr import Csr
from ..data.edge_list import DUPLICATE_REDUCTIONS
from ..data.transform_config import CONFIG_KEY, TransformConfig
from ..preprocessing.feature_blend import BALANCED_WEIGHT
from ..runtime import Checkpoint, Workspace
from ..training.config import TrainingOptions
from ..training.preparation import FeatureSpace, PreparedInputs, prepare_inputs
from ..training.trainer import get_model_arguments, get_sampler_arguments
from ..utils.sampling import resolve_seed
from ..utils.torch_modes import reset_torch_modes
from ..utils.validation import (
    check_choice,
    check_integer,
    check_number,
    is_auto,
)

NUM_CHECKSUM_ENTRIES = 2**16


@dataclasses.dataclass(frozen=True)
class FittedState:
    """The state that :class:`S3GCTransform` applies to every graph.

    Args:
        space: The projection and the hop count.
        feature_weight: The feature weight.
        seed: The seed.
        view_widths: The widths of the views, so that graphs can be collated.
        fingerprint: The fitted graph's fingerprint, if the inputs include its
            spectral embedding, which no other graph shares.
    """

    space: FeatureSpace
    feature_weight: float
    seed: int
    view_widths: tuple[int, ...]
    fingerprint: str | None


@functional_transform('s3gc')
class S3GCTransform(BaseTransform):
    r"""The preprocessing of :class:`S3GCClustering`: it compresses the
    features, weights them against the edges, and diffuses them
    (functional name: :obj:`s3gc`).

    It adds the float32 matrices :obj:`ax` and :obj:`sx`, and attributes named
    :obj:`s3gc_*`, which :meth:`S3GC.from_data`, :meth:`S3GC.embed`,
    :class:`RandomWalkPositiveSampler` and
    :func:`~torch_geometric_s3gc.cluster.cluster_embeddings` read. It runs on
    the GPU if the features or the edges are there.

    It is fitted once, by :meth:`fit` or otherwise on the first graph, and then
    maps every graph to the same feature space. A graph without varying features
    fits nothing: its inputs are its own spectral embedding.

    Args:
        feature_weight (float or str, optional): From 0, for only the edges, to
            1, for only the features. :obj:`'auto'` selects it by statistical
            tests. (default: :obj:`'auto'`)
        seed (int, optional): The random seed.
            (default: drawn from torch's global generator, when it is fitted)
        duplicates (str, optional): Whether duplicate edges in one direction
            merge into the :obj:`'sum'` or the :obj:`'max'` of their weights.
            (default: :obj:`'sum'`)
    """

    def __init__(
        self,
        feature_weight: float | str = 'auto',
        *,
        seed: int | None = None,
        duplicates: str = 'sum',
    ) -> None:
        self.feature_weight = feature_weight
        self._options = TrainingOptions()
        if not is_auto(feature_weight):
            weight = check_number('feature_weight', feature_weight, 0, 1)
            self._options = TrainingOptions(feature_weight=weight)
        self.seed = None if seed is None else check_integer('seed', seed, low=0)
        self.duplicates = check_choice(
            'duplicates', duplicates, DUPLICATE_REDUCTIONS
        )
        self._state: FittedState | None = None

    @reset_torch_modes()
    def fit(self, data: Data | Iterable[Data]) -> Self:
        r"""Fits the feature space, replacing any earlier fit.

        Below a feature weight of 0.5 the inputs include a spectral embedding,
        which graphs do not share, so :obj:`'auto'` selects at least 0.5 here.

        Args:
            data (Data or iterable of Data): One graph, or several, such as a
                dataset.
        """
        if not isinstance(data, Data):
            data = Batch.from_data_list(list(data))
        graph, self._state = self._read_graph(data), None
        if graph.x is None:
            return self
        self._fit_graph(graph, self._options)
        state = self._state
        if state and state.fingerprint and is_auto(self.feature_weight):
            options = TrainingOptions(feature_weight=BALANCED_WEIGHT)
            self._fit_graph(graph, options)
        return self

    @reset_torch_modes()
    def forward(self, data: Data) -> Data:
        graph = self._read_graph(data)
        if self._state is not None:
            inputs = _apply_state(self._state, graph)
        elif graph.x is not None and get_worker_info() is not None:
            raise ValueError(
                "Call 'S3GCTransform.fit' before starting loader workers; each "
                'worker would fit a different feature space'
            )
        else:
            inputs = self._fit_graph(graph, self._options)

        diffused = inputs.diffused
        widths = self._state.view_widths if self._state else ()
        padding = sum(widths) - sum(diffused.view_widths)
        data.ax, data.sx = diffused.ax.float(), diffused.sx.float()
        data.s3gc_views = F.pad(diffused.refinement_features, (0, padding))
        data.s3gc_informative = inputs.informative_mask
        data.s3gc_isolated = graph.adjacency.rowptr.diff() == 0
        data.s3gc_x = inputs.x if inputs.blend.features_dominate else None
        data[CONFIG_KEY] = self._build_config(
            graph, inputs, tuple(map(min, widths, diffused.view_widths))
        )
        return data

    def _read_graph(self, data: Data) -> Graph:
        if not isinstance(data, Data):
            raise TypeError(
                f"Expected a 'Data' object (got '{type(data).__name__}')"
            )
        graph = Graph.read(data, duplicates=self.duplicates)
        if graph.x is not None and graph.x.device.type != 'cpu':
            graph = graph.to(graph.x.device)
        return graph.to(graph.adjacency.device).with_unit_weights(True)

    def _fit_graph(
        self, graph: Graph, options: TrainingOptions
    ) -> PreparedInputs:
        seed = resolve_seed(self.seed)
        inputs = _prepare_graph(graph, options, seed)
        if inputs.space.projection is not None:
            is_specific = inputs.blend.uses_spectral_input
            self._state = FittedState(
                inputs.space,
                inputs.blend.feature_weight,
                seed,
                inputs.diffused.view_widths,
                graph.compute_fingerprint() if is_specific else None,
            )
        return inputs

    def _build_config(
        self, graph: Graph, inputs: PreparedInputs, view_widths: tuple[int, ...]
    ) -> TransformConfig:
        hyperparameters = inputs.hyperparameters
        return TransformConfig(
            feature_weight=float(inputs.blend.feature_weight),
            edges_significant=bool(inputs.edges_significant),
            duplicates=self.duplicates,
            edge_checksum=_compute_edge_checksum(graph.adjacency),
            model_arguments=get_model_arguments(hyperparameters)
            | {'dropout': hyperparameters.dropout},
            sampler_arguments=get_sampler_arguments(hyperparameters),
            lr=hyperparameters.lr,
            table_lr=hyperparameters.table_lr,
            steps=hyperparameters.steps,
            batch_size=hyperparameters.batch_size,
            num_feature_columns=inputs.diffused.num_feature_columns,
            view_widths=view_widths,
        )

    def __repr__(self) -> str:
        return (
            f'{type(self).__name__}(feature_weight={self.feature_weight!r}, '
            f'seed={self.seed}, duplicates={self.duplicates!r})'
        )


def _apply_state(state: FittedState, graph: Graph) -> PreparedInputs:
    assert state.space.projection is not None
    expected_count = len(state.space.projection.basis)
    column_count = 0 if graph.x is None else graph.x.shape[1]
    if column_count != expected_count:
        raise ValueError(
            f"'x' has {column_count} columns, but 'S3GCTransform' was fitted "
            f'on {expected_count}; create a new transform'
        )
    if state.fingerprint and state.fingerprint != graph.compute_fingerprint():
        raise ValueError(
            f'At feature_weight={state.feature_weight}, the inputs include the '
            'spectral embedding of the first graph, which this graph does not '
            "share. Create a new 'S3GCTransform' for each graph, or call 'fit' "
            "first, with feature_weight='auto' or at least 0.5"
        )
    options = TrainingOptions(feature_weight=state.feature_weight)
    return _prepare_graph(graph, options, state.seed, state.space)


def _prepare_graph(
    graph: Graph,
    options: TrainingOptions,
    seed: int,
    space: FeatureSpace | None = None,
) -> PreparedInputs:
    workspace = Workspace.on_device(graph.num_nodes, graph.adjacency.device)
    return prepare_inputs(
        graph, options, workspace, seed, Checkpoint(workspace), space=space
    )


def _compute_edge_checksum(adjacency: Csr) -> int:
    """Hashes a strided sample of the row offsets and of the column indices."""
    samples = [
        index[:: len(index) // NUM_CHECKSUM_ENTRIES + 1].long()
        for index in (adjacency.rowptr, adjacency.col)
    ]
    return xxhash.xxh32_intdigest(torch.cat(samples).cpu().numpy().data)
