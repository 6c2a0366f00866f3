"""Validates the estimator's parameters, as ``get_params`` returns them."""

import dataclasses
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sklearn.utils import check_random_state

from ..cluster import (
    Readout,
    ReadoutConfig,
    check_cluster_counts,
    fit_kmeans_readout,
    fit_mixture_readout,
)
from ..data.edge_list import DUPLICATE_REDUCTIONS
from ..ops import BACKENDS
from ..training.config import PRESETS, Preset, TrainingOptions
from ..utils.validation import (
    BOOLEANS,
    check_bytes,
    check_choice,
    check_integer,
    check_number,
    is_auto,
)

Params = dict[str, Any]

INTEGER_OVERRIDE_MINIMUMS = {'out_channels': 1, 'hops': 1, 'steps': 0}


@dataclass(frozen=True)
class ExecutionOptions:
    """The resources that a fit may use. ``memory_limit`` is in bytes, and
    ``on_disk`` is :obj:`None` for ``'auto'``."""

    device: str
    backend: str
    distributed: bool
    memory_limit: int | None
    on_disk: bool | None
    work_dir: str | Path | None
    checkpoint: str | Path | None
    checkpoint_every: float


@dataclass(frozen=True)
class ClusteringOptions:
    """The settings of the step from embeddings to labels. ``n_clusters`` is
    :obj:`None` for ``'auto'``."""

    n_clusters: int | None
    readout: Readout
    config: ReadoutConfig


def validate_params(params: Params) -> None:
    """Raises :class:`ValueError` for an invalid training or execution
    parameter, so that a caller can fail before it reads a graph."""
    parse_training_options(params)
    parse_execution_options(params)
    parse_duplicates(params)
    parse_n_neighbors(params)


def parse_duplicates(params: Params) -> str:
    return check_choice(
        'duplicates', params['duplicates'], DUPLICATE_REDUCTIONS
    )


def parse_n_neighbors(params: Params) -> int | None:
    """Returns :obj:`None` for ``'auto'``, or 0 if edges would not be used."""
    if not is_auto(params['n_neighbors']):
        return check_integer('n_neighbors', params['n_neighbors'], 0)
    return 0 if params['feature_weight'] == 1 else None


def parse_training_options(params: Params) -> TrainingOptions:
    preset, feature_weight = _parse_preset(params), None
    if not is_auto(value := params['feature_weight']):
        feature_weight = check_number('feature_weight', value, 0, 1)
        if preset.use_raw_features:
            raise ValueError(
                f"'feature_weight' must be 'auto' with preset='{preset.name}' "
                f'(got {value!r})'
            )
    overrides: Params = {
        name: check_integer(name, params[name], minimum)
        for name, minimum in INTEGER_OVERRIDE_MINIMUMS.items()
        if params[name] is not None
    }
    if (table_lr := params['table_lr']) is not None:
        overrides['table_lr'] = check_number('table_lr', table_lr, 0, 1e3)
    seed = _parse_random_state(params['random_state'])
    return TrainingOptions(preset, feature_weight, overrides, seed)


def parse_execution_options(params: Params) -> ExecutionOptions:
    device, memory_limit = str(params['device']), params['memory_limit']
    if not re.fullmatch(r'auto|(cpu|cuda)(:\d+)?', device):
        raise ValueError(
            "'device' must be 'auto', 'cpu', 'cuda' or a GPU such as "
            f"'cuda:1' (got {device!r})"
        )
    if memory_limit is not None:
        memory_limit = check_bytes('memory_limit', memory_limit)
    on_disk = check_choice('on_disk', params['on_disk'], ('auto', *BOOLEANS))
    check_choice('warm_start', params['warm_start'], BOOLEANS)
    check_choice('verbose', params['verbose'], (None, *BOOLEANS))
    for name in 'checkpoint', 'work_dir':
        if not isinstance(path := params[name], str | os.PathLike | None):
            raise ValueError(f"'{name}' must be a path (got {path!r})")
    return ExecutionOptions(
        device,
        check_choice('backend', params['backend'], BACKENDS),
        check_choice('distributed', params['distributed'], BOOLEANS),
        memory_limit,
        None if is_auto(on_disk) else bool(on_disk),
        params['work_dir'],
        params['checkpoint'],
        check_number('checkpoint_every', params['checkpoint_every']),
    )


def parse_clustering_options(
    params: Params, num_nodes: int
) -> ClusteringOptions:
    refine = check_choice('refine', params['refine'], BOOLEANS)
    n_clusters, min_size, max_size = check_cluster_counts(
        params['n_clusters'],
        params['min_cluster_size'],
        params['max_cluster_size'],
        num_nodes,
    )
    use_mixture = refine and _parse_preset(params).refine
    config = ReadoutConfig(min_cluster_size=min_size, max_cluster_size=max_size)
    if not use_mixture:
        config = dataclasses.replace(
            config,
            max_block_model_iterations=0,
            use_communities=False,
            use_components=False,
        )
    return ClusteringOptions(
        n_clusters,
        fit_mixture_readout if use_mixture else fit_kmeans_readout,
        config,
    )


def _parse_preset(params: Params) -> Preset:
    return PRESETS[check_choice('preset', params['preset'], PRESETS)]


def _parse_random_state(random_state: Any) -> int | None:
    if random_state is None:
        return None
    try:
        return int(check_random_state(random_state).randint(2**31 - 1))
    except ValueError:
        raise ValueError(
            "The seed, 'random_state', must be an integer from 0 to 2**32 - 1 "
            f'or a RandomState (got {random_state!r})'
        ) from None
