"""The scikit-learn estimator."""

import copy
import functools
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags, TransformerTags
from sklearn.utils.validation import check_is_fitted

from .. import ops
from ..runtime.devices import CPU
from ..training.progress import ProgressBar
from ..utils.torch_modes import reset_torch_modes
from ..utils.validation import check_integer
from .arguments import EdgeArguments
from .device_selection import resolve_device
from .fitting import fit_graph, recluster_result
from .inputs import InputGraph, read_input
from .params import (
    parse_clustering_options,
    parse_duplicates,
    parse_execution_options,
    parse_n_neighbors,
    parse_training_options,
)
from .prediction import predict_nodes
from .result import FitResult, build_node_frame
from .serialization import load_model, save_model
from .session import FitSession, run_session
from .warm_start import refit_graph


class S3GCClustering(ClusterMixin, BaseEstimator):
    """Clusters a graph's nodes by their edges and features, with S³GC.

    It compresses the features, weights them against the edges, diffuses them,
    trains :class:`S3GC`, and clusters the embeddings. Time and memory are
    linear in the number of nodes and edges.

    Parameters
    ----------
    n_clusters : int or 'auto', default='auto'
        The number of clusters. With ``'auto'``, a graph without cluster
        structure gets one cluster and a :class:`NoStructureWarning`.
    preset : {'default', 'paper'}, default='default'
        ``'paper'`` is the published method, without this package's additions.
    feature_weight : float or 'auto', default='auto'
        From 0 (only the edges) through 0.5 (both) to 1 (only the features).
        ``'auto'`` estimates it by statistical tests of the edges and features.
    min_cluster_size : int, default=1
        The minimum number of nodes in a cluster of ``labels_``.
    max_cluster_size : int, default=None
        The maximum number. With ``n_clusters='auto'``, larger clusters are
        split; otherwise their least certain nodes move to other clusters.
    columns : list of str, default=None
        The columns of a node table to use. ``None`` uses all columns except
        identifiers and constants.
    ignore : list of str, default=None
        The columns to exclude.
    out_channels : int, default=None
        The embedding dimension. For this and the next three parameters,
        ``None`` selects the preset's value for the graph.
    hops : int, default=None
        The number of diffusion hops.
    steps : int, default=None
        The number of training steps.
    table_lr : float, default=None
        The learning rate of the embedding table; 0 disables the table.
    refine : bool, default=True
        If ``False``, or with ``preset='paper'``, the clusters are those of
        k-means on the embeddings.
    device : str or torch.device, default='auto'
        The device. ``'auto'`` selects a GPU if one has enough free memory.
    backend : {'auto', 'torch', 'triton'}, default='auto'
        The kernels. ``'auto'`` is numba on a CPU and torch on a GPU.
        ``'triton'`` enables fused GPU kernels; see ``docs/gpu.md``.
    memory_limit : int or str, default=None
        The maximum memory of this process, excluding the page cache, such as
        ``'8GB'``. ``None`` is the available memory within any cgroup limit.
    on_disk : bool or 'auto', default='auto'
        Whether the per-node matrices are memory-mapped files. With ``'auto'``,
        they are if they do not fit in memory.
    work_dir : path, default=None
        The directory of those files. ``None`` is a store's directory or a
        temporary directory, whichever is not on a tmpfs.
    checkpoint : path, 'auto' or None, default='auto'
        A directory to save to and resume from; a completed fit deletes its
        files. ``'auto'`` enables it only for a store, in ``work_dir`` or the
        store's directory.
    checkpoint_every : float, default=30
        The minimum number of seconds between two checkpoints.
    distributed : bool, default=False
        Whether to shard the nodes over the ranks of the default process group.
        All ranks must then make the same calls with the same graph.
    verbose : bool, default=None
        Whether to show a progress bar. ``None`` shows one in a terminal, after
        two seconds.
    random_state : int, RandomState or None, default=None
        Makes the result deterministic on a CPU. By default the seed is drawn
        from torch's global generator, which ``seed_everything`` controls.
    duplicates : {'sum', 'max'}, default='sum'
        How the weights of duplicate edges in one direction are combined. The
        two directions are then merged by their maximum. A store's edges were
        merged when it was built.
    n_neighbors : int or 'auto', default='auto'
        Connects each node of an input without edges to this many nearest nodes;
        0 disables that. ``'auto'`` is 10 by the features, from 100 nodes on, or
        6 by the spatial coordinates of an ``AnnData``.
    warm_start : bool, default=False
        Whether :meth:`fit` starts from the previous fit, which may be a loaded
        one. Nodes match by id, or by index without ids, and surviving clusters
        keep their numbers; see ``docs/warm_start.md``.

    Attributes
    ----------
    labels_ : ndarray of shape (num_nodes,)
        Each node's cluster, numbered by descending size unless a warm start
        has kept previous numbers. With ``refine``, it can differ from the
        nearest row of ``cluster_centers_``.
    confidence_ : ndarray of shape (num_nodes,)
        The confidence in each label, from 0 to 1. It ranks nodes, and is not a
        calibrated probability.
    second_labels_ : ndarray of shape (num_nodes,)
        Each node's second most probable cluster, or -1 if there is only one.
    embedding_ : ndarray of shape (num_nodes, out_channels)
        The embeddings; in a distributed fit, those of ``own_nodes_``. It is
        read-only if it is memory-mapped, as after :meth:`load`.
    own_nodes_ : slice
        The nodes whose embeddings and embedding table rows this rank holds.
    cluster_centers_ : ndarray of shape (n_clusters_, out_channels)
        Each cluster's mean embedding. After a warm start, it has a row of NaN
        for each unused cluster number, and so has ``stability_``.
    cluster_changes_ : ClusterChanges or None
        After a warm start, the clusters that appeared, merged, split or
        vanished.
    n_clusters_ : int
        The number of clusters.
    n_clusters_scores_ : dict
        With ``'auto'``, the score of each candidate number of clusters, in
        descending order from 1 for the selected one. Otherwise empty.
    level_n_clusters_ : list of int
        The number of clusters at each level of the hierarchy, from the coarsest
        to the finest; see :meth:`get_labels`. It is computed on first access.
    stability_ : ndarray of shape (n_clusters_,)
        Each cluster's mean Jaccard index with its best match under resampling,
        from 0 to 1. It is computed on first access.
    feature_weight_ : float
        The feature weight that was used.
    n_neighbors_ : int
        The number of neighbors in the graph that the fit built, or 0.
    model_ : S3GC
        The trained encoder.
    n_features_in_ : int
        The number of feature columns, after any encoding.
    adjacency_ : Csr
        The symmetrized adjacency matrix, with a mean edge weight of 1.
    columns_ : ColumnEncoder or None
        The encoding of a node table; see its ``uses`` and ``notes``.
    node_ids_ : ndarray of shape (num_nodes,) or None
        Each node's id, if the input had ids, in the order of the node table.
        :meth:`to_frame` pairs them with their clusters.

    Examples
    --------
    >>> from torch_geometric_s3gc import S3GCClustering
    >>> from torch_geometric_s3gc.data import planted_graph
    >>> data = planted_graph(1000, 4, edge_signal=0.8)
    >>> S3GCClustering(random_state=0).fit(data).n_clusters_
    4
    """

    def __init__(
        self,
        n_clusters: int | str = 'auto',
        *,
        preset: str = 'default',
        feature_weight: float | str = 'auto',
        min_cluster_size: int = 1,
        max_cluster_size: int | None = None,
        columns: Sequence[str] | None = None,
        ignore: Sequence[str] | None = None,
        out_channels: int | None = None,
        hops: int | None = None,
        steps: int | None = None,
        table_lr: float | None = None,
        refine: bool = True,
        device: str | torch.device = 'auto',
        backend: str = 'auto',
        memory_limit: int | str | None = None,
        on_disk: bool | str = 'auto',
        work_dir: str | os.PathLike | None = None,
        checkpoint: str | os.PathLike | None = 'auto',
        checkpoint_every: float = 30,
        distributed: bool = False,
        verbose: bool | None = None,
        random_state: int | np.random.RandomState | None = None,
        duplicates: str = 'sum',
        n_neighbors: int | str = 'auto',
        warm_start: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.preset = preset
        self.feature_weight = feature_weight
        self.min_cluster_size = min_cluster_size
        self.max_cluster_size = max_cluster_size
        self.columns = columns
        self.ignore = ignore
        self.out_channels = out_channels
        self.hops = hops
        self.steps = steps
        self.table_lr = table_lr
        self.refine = refine
        self.device = device
        self.backend = backend
        self.memory_limit = memory_limit
        self.on_disk = on_disk
        self.work_dir = work_dir
        self.checkpoint = checkpoint
        self.checkpoint_every = checkpoint_every
        self.distributed = distributed
        self.verbose = verbose
        self.random_state = random_state
        self.duplicates = duplicates
        self.n_neighbors = n_neighbors
        self.warm_start = warm_start

    @reset_torch_modes()
    def fit(
        self,
        X: Any = None,
        y: Any = None,
        *,
        edge_index: Any = None,
        edge_weight: Any = None,
        adjacency: Any = None,
        num_nodes: int | None = None,
    ) -> 'S3GCClustering':
        """Computes the clusters. Edges are treated as undirected.

        Parameters
        ----------
        X : graph, or matrix with one row per node, default=None
            A graph: a ``Data``, a ``HeteroData``, an ``AnnData``, a ``Store``,
            a NetworkX or igraph graph, or the result of ``tables.read_graph``.
            Or node features: an array, a tensor, a scipy sparse matrix or a
            DataFrame with any column types.
        y : array, default=None
            An integer array of shape ``(2, num_edges)`` is used as
            ``edge_index``, so ``fit(x, edge_index)`` works as in PyG. Any other
            value is ignored.
        edge_index : array of shape (2, num_edges) or DataFrame, default=None
            The edges: an array of node indices, or a table of node ids with one
            row per edge.
        edge_weight : array of shape (num_edges,) or str, default=None
            Non-negative edge weights, or the name of their column or attribute.
            A ``Data`` defaults to its ``edge_weight`` or ``weight``, and
            ``'none'`` ignores those.
        adjacency : matrix of shape (num_nodes, num_nodes), default=None
            The edge weights as a dense or sparse matrix. The labels of a
            DataFrame are the node ids. A rectangular matrix is bipartite.
        num_nodes : int, default=None
            The number of nodes, if no other argument determines it.
        """
        params = self.get_params()
        options = parse_training_options(params)
        execution = parse_execution_options(params)
        edges = EdgeArguments(edge_index, edge_weight, adjacency, num_nodes)

        def read_source(encoder: Any = None) -> InputGraph:
            return read_input(
                X,
                edges.with_positional_edges(y),
                self.columns,
                self.ignore,
                parse_duplicates(params),
                CPU if execution.on_disk else resolve_device(execution),
                parse_n_neighbors(params),
                encoder,
            )

        def fit_source(source: InputGraph) -> FitResult:
            clustering = parse_clustering_options(
                params, source.graph.num_nodes
            )

            def fit_in_session(session: FitSession) -> FitResult:
                verbose = (
                    session.workspace.communicator.rank == 0 and self.verbose
                )
                with ProgressBar(verbose) as progress_bar:
                    return fit_graph(
                        source,
                        options,
                        clustering,
                        session,
                        progress_bar.update,
                    )

            return run_session(
                fit_in_session, source, options, execution, clustering
            )

        if self.warm_start and hasattr(self, '_result'):
            result = refit_graph(
                self._result, self._fit_params, params, read_source, fit_source
            )
        else:
            result = fit_source(read_source())
        self._is_mapped = result.embeddings.workspace.directory is not None
        self._set_fitted_attributes(result)
        return self

    def fit_predict(
        self, X: Any = None, y: Any = None, **graph: Any
    ) -> np.ndarray:
        """Calls :meth:`fit` with these arguments, and returns ``labels_``."""
        return self.fit(X, y, **graph).labels_

    def fit_transform(
        self, X: Any = None, y: Any = None, **graph: Any
    ) -> np.ndarray:
        """Calls :meth:`fit` with these arguments; returns ``embedding_``."""
        return self.fit(X, y, **graph).embedding_

    @reset_torch_modes()
    def recut(
        self,
        n_clusters: int | str,
        *,
        min_cluster_size: int | None = None,
        max_cluster_size: int | None = None,
    ) -> 'S3GCClustering':
        """Returns a copy with other clusters, without training again.

        The result equals that of a fit with these parameters, so its clusters
        are numbered by descending size even after a warm start.
        """
        result = get_fit_result(self)
        estimator = copy.copy(self)
        estimator.n_clusters = n_clusters
        if min_cluster_size is not None:
            estimator.min_cluster_size = min_cluster_size
        if max_cluster_size is not None:
            estimator.max_cluster_size = max_cluster_size
        params = estimator.get_params()
        clustering = parse_clustering_options(params, result.num_nodes)
        with ops.backend(self.backend):
            result = recluster_result(result, clustering)
        estimator._set_fitted_attributes(result)
        return estimator

    @property
    @reset_torch_modes()
    def level_n_clusters_(self) -> list[int]:
        return get_fit_result(self).clustering.hierarchy.level_n_clusters

    @property
    @reset_torch_modes()
    def stability_(self) -> np.ndarray:
        result = get_fit_result(self)
        return result.order_by_number(result.clustering.stability)

    def get_labels(self, level: int) -> np.ndarray:
        """Returns each node's cluster at one level of the hierarchy.

        Each cluster lies within one cluster of the previous level, and one
        level equals ``labels_``. The others are numbered by descending size.

        Parameters
        ----------
        level : int
            An index into ``level_n_clusters_``; -1 is the finest level.
        """
        level_count = len(self.level_n_clusters_)
        if check_integer('level', level, -level_count) >= level_count:
            raise ValueError(
                f"'level' must be less than {level_count} (got {level})"
            )
        result = get_fit_result(self)
        labels = result.clustering.hierarchy.get_labels(level)
        if self.level_n_clusters_[level] == self.n_clusters_:
            labels = result.get_cluster_numbers(labels)
        return labels.cpu().numpy()

    def predict(self, X: Any = None, **edges: Any) -> np.ndarray:
        """Returns the clusters of new nodes; see :meth:`predict_frame`."""
        prediction = predict_nodes(get_fit_result(self), X, **edges)
        return prediction.labels.cpu().numpy()

    def transform(self, X: Any = None, **edges: Any) -> np.ndarray:
        """Returns the embeddings of new nodes; see :meth:`predict_frame`."""
        return predict_nodes(get_fit_result(self), X, **edges).z.cpu().numpy()

    def predict_frame(
        self,
        X: Any = None,
        *,
        edge_index: Any = None,
        edge_weight: Any = None,
        num_nodes: int | None = None,
    ) -> pd.DataFrame:
        """Predicts new nodes, and returns the columns of :meth:`to_frame`.

        A ``Data`` is a self-contained graph with its own node indices, to which
        the fitted preprocessing, diffusion and encoder are applied. The fitted
        graph itself returns ``labels_``; any other requires features and a
        ``feature_weight_`` of at least 0.25. With other arguments, the new
        nodes attach to the fitted graph. Nothing is trained or modified.

        Parameters
        ----------
        X : Data, or matrix with one row per new node, default=None
            A graph, or the new nodes' features in the form passed to
            :meth:`fit`. Without features, only the edges are used.
        edge_index : array of shape (2, num_edges) or DataFrame, default=None
            The edges of the new nodes, to fitted or new nodes. An array indexes
            new nodes from the fitted node count upward; a DataFrame has ids.
        edge_weight : array of shape (num_edges,) or str, default=None
            The weights, in the unit passed to :meth:`fit`, or their name.
        num_nodes : int, default=None
            The number of new nodes, if no other argument determines it.
        """
        return predict_nodes(
            get_fit_result(self),
            X,
            edge_index=edge_index,
            edge_weight=edge_weight,
            num_nodes=num_nodes,
        ).to_frame()

    def to_frame(self) -> pd.DataFrame:
        """Returns one row per node, with the columns ``node``, ``cluster``,
        ``confidence`` and ``second_choice``, and ``node_type`` if the input had
        several types."""
        result = get_fit_result(self)
        partition = result.partition
        frame = build_node_frame(
            result.get_node_ids(),
            result.get_cluster_numbers(partition.labels),
            partition.confidence,
            result.get_cluster_numbers(partition.second_labels),
        )
        if result.node_types is not None:
            frame['node_type'] = result.node_types
        return frame

    @reset_torch_modes()
    def save(self, path: str | os.PathLike, *, overwrite: bool = False) -> None:
        """Writes the fitted estimator to the directory ``path``.

        The files are as sensitive as the input. They contain the edges and
        their weights, the node ids, the embeddings, the terms and categories of
        a node table, and up to 24 principal components of each node's features,
        from which the values of a narrow table can be reconstructed.

        In a distributed fit, all ranks call it and rank 0 writes.
        """
        result, params = get_fit_result(self), self.get_params()
        if isinstance(self.random_state, np.random.RandomState):
            params['random_state'] = None
        save_model(result, params, path, overwrite)

    @classmethod
    def load(cls, path: str | os.PathLike) -> 'S3GCClustering':
        """Reads a saved estimator onto the CPU, without unpickling. Raises
        :class:`ValueError` if a file is corrupt."""
        result, params = load_model(path)
        estimator = cls(**params)
        estimator._is_mapped = True
        estimator._set_fitted_attributes(result)
        return estimator

    @functools.cached_property
    def embedding_(self) -> np.ndarray:
        """The embeddings, which are transferred to the CPU on first access.

        They are a copy or a read-only view, so modifying them cannot affect
        :meth:`recut` and :meth:`predict`.

        :meta private:
        """
        z = get_fit_result(self).embeddings.z
        array = z.to('cpu', torch.float32, copy=not self._is_mapped).numpy()
        if self._is_mapped:
            array.flags.writeable = False
        return array

    def _set_fitted_attributes(self, result: FitResult) -> None:
        partition = result.partition
        self._result = result
        self.__dict__.pop('embedding_', None)
        self._fit_params = self.get_params()
        self.labels_, self.second_labels_ = (
            result.get_cluster_numbers(labels).cpu().numpy()
            for labels in (partition.labels, partition.second_labels)
        )
        self.confidence_ = partition.confidence.cpu().numpy()
        self.cluster_centers_ = result.order_by_number(
            partition.confidence_model.centers
        )
        self.cluster_changes_ = result.lineage.changes
        self.n_clusters_ = partition.n_clusters
        self.n_clusters_scores_ = dict(result.clustering.selection.scores or {})
        self.feature_weight_ = result.blend.feature_weight
        self.n_neighbors_ = result.n_neighbors
        self.model_ = result.encoder
        self.own_nodes_ = result.embeddings.workspace.local_slice
        self.adjacency_ = result.adjacency
        self.n_features_in_ = result.n_features_in
        self.columns_ = result.column_encoder
        self.node_ids_ = result.node_ids

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags = TransformerTags(preserves_dtype=['float32'])
        return tags


def get_fit_result(estimator: S3GCClustering) -> FitResult:
    """Returns the fitted state, or raises :class:`NotFittedError`."""
    check_is_fitted(estimator)
    return estimator._result
