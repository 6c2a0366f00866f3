"""Refits a changed graph, and keeps the cluster numbers; see
``docs/warm_start.md``."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..cluster import prefer_previous_labels
from ..runtime import Communicator
from .device_selection import resolve_device
from .graph_change import match_nodes, measure_change
from .incremental import update_result
from .inputs import InputGraph
from .params import (
    ExecutionOptions,
    Params,
    parse_clustering_options,
    parse_execution_options,
    parse_training_options,
)
from .result import FitResult
from .session import FitSession, run_session

if TYPE_CHECKING:
    from ..columns import ColumnEncoder

# The parameters that describe one run, not its result.
RUN_PARAMETER_NAMES = {
    'device', 'backend', 'memory_limit', 'on_disk', 'work_dir', 'checkpoint',
    'checkpoint_every', 'distributed', 'verbose', 'warm_start',
}  # fmt: skip
# A change of any other parameter requires training.
UPDATE_PARAMETER_NAMES = RUN_PARAMETER_NAMES | {'random_state', 'duplicates'}

# The embeddings are trained again once this fraction of the graph has changed
# since their training, or this fraction more of one large cluster; empirical.
MAX_DRIFT = 0.2
# A cluster is large from this many nodes, if it also has this fraction of all
# nodes or half the mean size; empirical.
MIN_LARGE_SIZE, MIN_LARGE_FRACTION = 16, 0.005


class UpdateAttempt(NamedTuple):
    """The outcome of an attempt to avoid training.

    Args:
        result: The updated fit, if it succeeded.
        drift: The drift of each previous cluster, if it succeeded.
        labels: If it failed although the previous clusters are plausible, the
            previous label of each node, or -1 for a changed node.
    """

    result: FitResult | None = None
    drift: np.ndarray | None = None
    labels: Tensor | None = None


def refit_graph(
    previous: FitResult,
    previous_params: Params,
    params: Params,
    read_source: Callable[['ColumnEncoder | None'], InputGraph],
    fit_source: Callable[[InputGraph], FitResult],
) -> FitResult:
    """Updates ``previous`` if the graph has changed little, and otherwise fits
    it from scratch. In both cases, surviving clusters keep their numbers.

    Args:
        previous: The previous fit, which is not modified.
        previous_params: The estimator's parameters during that fit.
        params: Its current parameters.
        read_source: Reads the input, with a column encoder if that applies.
        fit_source: Fits an input from scratch.
    """
    can_update = _can_update(previous, previous_params, params)
    source = read_source(previous.column_encoder if can_update else None)
    previous_index = match_nodes(previous, source)
    attempt = UpdateAttempt()
    if can_update:
        attempt = _run_update_session(previous, source, previous_index, params)

    if (result := attempt.result) is None:
        if (
            source.column_encoder
            and source.column_encoder is previous.column_encoder
        ):
            source = read_source(None)
        result = fit_source(source)
    if attempt.labels is not None:
        labels = attempt.labels.to(result.embeddings.workspace.device)
        clustering = prefer_previous_labels(result.clustering, labels)
        result = replace(result, clustering=clustering)

    lineage = previous.lineage.match_clusters(
        previous.partition.labels.cpu().numpy(),
        result.partition.labels.cpu().numpy(),
        previous_index,
        reuse_numbers=params['n_clusters'] != 'auto',
        drift=attempt.drift,
    )
    return replace(result, lineage=lineage)


def _can_update(
    previous: FitResult, previous_params: Params, params: Params
) -> bool:
    """Whether the parameters are unchanged, and there is only one rank."""
    execution = parse_execution_options(params)
    communicator = previous.embeddings.workspace.communicator
    if execution.distributed and communicator.world_size == 1:
        communicator = Communicator.from_environment(resolve_device(execution))
    return (
        communicator.world_size == 1
        and previous.partition.n_clusters > 1
        and all(
            np.array_equal(params[name], previous_params[name])
            for name in params.keys() - UPDATE_PARAMETER_NAMES
        )
    )


def _run_update_session(
    previous: FitResult,
    source: InputGraph,
    previous_index: np.ndarray,
    params: Params,
) -> UpdateAttempt:
    device = previous.embeddings.workspace.device
    if source.n_features_in != previous.n_features_in:
        return UpdateAttempt()

    def update_in_session(session: FitSession) -> UpdateAttempt:
        if session.workspace.device.type != device.type:
            return UpdateAttempt()
        index = torch.from_numpy(previous_index).to(device)
        return _attempt_update(previous, source, index, session)

    return run_session(
        update_in_session,
        source,
        parse_training_options(params),
        _get_update_execution(params, device),
        parse_clustering_options(params, source.graph.num_nodes),
    )


def _get_update_execution(
    params: Params, device: torch.device
) -> ExecutionOptions:
    """An update runs where the previous embeddings are. It must not clear the
    checkpoint of an interrupted fit from scratch."""
    return replace(
        parse_execution_options(params),
        device=str(device),
        backend='auto',
        distributed=False,
        checkpoint=None,
    )


@torch.no_grad()
def _attempt_update(
    previous: FitResult,
    source: InputGraph,
    previous_index: Tensor,
    session: FitSession,
) -> UpdateAttempt:
    graph, workspace = session.graph, session.workspace
    labels = previous.partition.labels
    change = measure_change(previous, graph, previous_index, workspace)
    cluster_change = change.compute_cluster_change(labels)
    drift = previous.lineage.drift + cluster_change
    sizes = torch.bincount(labels).cpu().numpy()
    mean_change, mean_drift = (
        np.average(values, weights=sizes) for values in (cluster_change, drift)
    )
    large_size = max(
        MIN_LARGE_SIZE, min(MIN_LARGE_FRACTION * len(labels), sizes.mean() / 2)
    )
    is_concentrated = (
        change.cohesive_count >= large_size
        or (drift[sizes >= large_size] > mean_drift + MAX_DRIFT).any()
    )
    # A concentrated change can alter an automatic number of clusters, with too
    # little effect on the score to reject the previous ones.
    is_automatic = previous.clustering.selection.scores is not None
    if mean_change > MAX_DRIFT or (is_concentrated and is_automatic):
        return UpdateAttempt()

    # Without a projection, a change of the features is not measured.
    is_unmeasured = graph.x is not None and previous.regressor is None
    if mean_drift > MAX_DRIFT or is_concentrated or is_unmeasured:
        labels = labels[previous_index].masked_fill_(change.is_changed, -1)
        return UpdateAttempt(labels=labels)
    if (result := update_result(previous, graph, change, workspace)) is None:
        return UpdateAttempt()
    return UpdateAttempt(
        replace(
            result,
            duplicates=source.duplicates,
            column_encoder=source.column_encoder,
            node_ids=source.node_ids,
            node_types=source.node_types,
            weight_attribute=source.weight_attribute,
        ),
        drift,
    )
