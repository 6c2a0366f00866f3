"""The schema of a saved model; see ``docs/formats.md``.

Every stored key is a literal in this module or in a ``state_dict`` method.
"""

import json
import math
import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from ..cluster import (
    ClusterAssigner,
    Clustering,
    ClusteringContext,
    ConfidenceModel,
    Hierarchy,
    Lineage,
    NodeEmbeddings,
    Partition,
    Selection,
)
from ..data.csr import Csr
from ..data.weight_transform import WeightTransform
from ..io.checksum import compute_checksum, verify_checksum
from ..io.memmap import create_temporary_tensor
from ..io.output import Output, OutputFormat, recover_output
from ..nn import S3GC
from ..preprocessing.feature_blend import FeatureBlend
from ..preprocessing.pca import Projection
from ..runtime import Workspace
from ..training.config import DiffusionConfig, InferenceConfig
from ..training.feature_regressor import FeatureRegressor
from .inputs import load_column_encoder
from .migration import migrate_version_1
from .params import Params, parse_clustering_options
from .result import FitResult

FORMAT, VERSION = 'torch_geometric_s3gc.model', 2
TENSOR_FILE, MANIFEST_FILE = 'model.safetensors', 'model.json'
JSON_IDS_FILE, ARRAY_IDS_FILE = 'ids.json', 'ids.npy'
MODEL_FORMAT = OutputFormat(
    'saved model',
    (TENSOR_FILE, JSON_IDS_FILE, ARRAY_IDS_FILE, MANIFEST_FILE),
    FORMAT,
    lambda _, manifest: (TENSOR_FILE, manifest.get('ids', ''), MANIFEST_FILE),
)
PROJECTION_PREFIX = 'projection.'
WEIGHT_PREFIXES = 'rule.', 'guess.', 'model.weight', PROJECTION_PREFIX
GATHER_CHUNK_ROWS = 2**18


def save_model(
    result: FitResult, params: Params, path: str | os.PathLike, overwrite: bool
) -> None:
    """Writes the directory ``path``. All ranks call it, and rank 0 writes."""
    if result.embeddings.workspace.communicator.rank > 0:
        _collect_tensors(result, None)
        return
    output = Output(Path(path).expanduser(), MODEL_FORMAT, overwrite)
    with output.write() as directory:
        try:
            tensors = _collect_tensors(result, directory)
            save_file(tensors, directory / TENSOR_FILE)
        except SafetensorError as error:
            raise OSError(f"Cannot save to '{path}': {error}") from None
        ids_file = _write_node_ids(directory, result.node_ids)
        checksums = {
            name: compute_checksum(directory / name)
            for name in filter(None, (TENSOR_FILE, ids_file))
        }
        manifest = _build_manifest(result, params, ids_file, checksums)
        _write_json(directory / MANIFEST_FILE, manifest)
        # safetensors ignores the umask.
        file_mode = (directory / MANIFEST_FILE).stat().st_mode
        (directory / TENSOR_FILE).chmod(file_mode)


def load_model(path: str | os.PathLike) -> tuple[FitResult, Params]:
    """Verifies and reads the directory ``path``, and returns the fitted state
    and the estimator's parameters."""
    directory = Path(path).expanduser()
    recover_output(directory)
    if not (directory / MANIFEST_FILE).is_file():
        raise FileNotFoundError(f"There is no saved model in '{directory}'")
    try:
        manifest = _read_manifest(directory / MANIFEST_FILE)
        for name, checksum in manifest.get('checksums', {}).items():
            verify_checksum(directory / name, checksum)
        tensors = load_file(directory / TENSOR_FILE)
        adjacency = Csr(
            tensors['adjacency.rowptr'],
            tensors['adjacency.col'],
            tensors.get('adjacency.value'),
            len(tensors['z']),
        )
        if manifest['version'] == 1:
            manifest = migrate_version_1(manifest, tensors, adjacency)
        node_ids = _read_node_ids(directory, manifest['ids'], len(tensors['z']))
        result = _build_result(manifest, tensors, adjacency, node_ids)
        return result, manifest['facts']['params']
    except (KeyError, TypeError, ValueError, SafetensorError) as error:
        reason = str(error)
        if isinstance(error, KeyError):
            reason = f'the key {error} is missing'
        elif isinstance(error, SafetensorError):
            reason = f"'{TENSOR_FILE}' is corrupt ({error})"
        raise ValueError(
            f"Cannot load the model in '{directory}': {reason}"
        ) from error


def _build_manifest(
    result: FitResult,
    params: Params,
    ids_file: str | None,
    checksums: dict[str, str],
) -> dict[str, Any]:
    encoder, inference = result.encoder, result.inference_config
    column_encoder, weights = result.column_encoder, result.weight_transform
    scores = result.clustering.selection.scores or {}
    node_types = result.node_types
    return {
        'format': FORMAT,
        'version': VERSION,
        'checksums': checksums,
        'feature_weight': result.blend.feature_weight,
        'edge_trust': result.blend.edge_confidence,
        'edges_tell': result.edges_significant,
        'num_feature_columns': result.embeddings.num_feature_columns,
        'view_widths': result.embeddings.view_widths,
        'model': {
            'temperature': encoder.temperature,
            'reduce': encoder.reduce,
            'sparse': encoder.sparse,
            'init': encoder.init,
            'table_std': encoder.table_std,
        },
        'inference': {
            'use_raw_features': inference.use_raw_features,
            'compress_weights': inference.compress_weights,
            'impute_features': inference.impute_features,
            'hops': inference.diffusion.hops,
            'normalization': inference.diffusion.normalization,
            'normalize_inputs': inference.diffusion.normalize_inputs,
            'smoothing_hops': inference.diffusion.smoothing_hops,
            'blend_embeddings': inference.blend_embeddings,
        },
        'lineage': result.lineage.to_json(),
        'ids': ids_file,
        'facts': {
            'params': params,
            'seed': result.seed,
            'duplicates': result.duplicates,
            'weight_unit': weights.unit,
            'weight_limit': weights.limit
            if math.isfinite(weights.limit)
            else None,
            'weight_exponent': weights.exponent,
            'weight_attribute': result.weight_attribute,
            'node_types': None
            if node_types is None
            else list(node_types.categories),
            'n_neighbors': result.n_neighbors,
            'edges_from_features': result.edges_from_features,
            'n_features_in': result.n_features_in,
            'n_clusters_scores': list(scores.items()),
            'is_communities': result.clustering.selection.is_communities,
            'columns': column_encoder and column_encoder.to_json(),
        },
    }


def _collect_tensors(
    result: FitResult, directory: Path | None
) -> dict[str, Tensor]:
    """Returns the content of ``TENSOR_FILE``. Only the rank that passes a
    ``directory`` receives the rows of all ranks."""
    encoder, embeddings = result.encoder, result.embeddings
    partition, regressor = result.partition, result.regressor
    hierarchy = result.clustering.hierarchy
    tensors = {
        'model.weight': encoder.weight,
        'model.slope': encoder.slope,
        'informed': embeddings.informative_mask,
        'adjacency.rowptr': result.adjacency.rowptr,
        'adjacency.col': result.adjacency.col,
        'adjacency.value': result.adjacency.value,
        'partition.labels': partition.labels,
        'partition.second': partition.second_labels,
        'partition.confidence': partition.confidence,
        'partition.stability': result.clustering.stability,
        'hierarchy.leaf_labels': hierarchy.leaf_labels,
        'hierarchy.ancestors': hierarchy.ancestors,
        'rule.weight': partition.assigner.weight,
        'rule.bias': partition.assigner.bias,
        'rule.centers': partition.confidence_model.centers,
        'rule.volume': partition.confidence_model.volume_fractions,
    }
    if result.node_types is not None:
        tensors['node_type'] = torch.tensor(result.node_types.codes)
    if regressor is not None:
        tensors['guess.weight'] = regressor.weight
        tensors['guess.bias'] = regressor.bias
        for key, tensor in regressor.projection.state_dict().items():
            tensors[PROJECTION_PREFIX + key] = tensor
    shards = {
        'z': embeddings.z,
        'x': embeddings.x,
        'model.table': encoder.table,
    }
    for key, shard in shards.items():
        if shard is not None:
            tensors[key] = _gather_matrix(
                shard.detach(), embeddings.workspace, directory
            )
    return {
        key: tensor.detach().cpu().contiguous()
        for key, tensor in tensors.items()
        if tensor is not None
    }


def _gather_matrix(
    shard: Tensor, workspace: Workspace, directory: Path | None
) -> Tensor:
    """Concatenates the ranks' shards in a temporary file, on the rank that
    passes a ``directory``. The other ranks only send their rows."""
    if workspace.communicator.world_size == 1:
        return shard
    num_nodes, matrix = workspace.num_nodes, shard
    if directory is not None:
        shape = num_nodes, shard.size(1)
        matrix = create_temporary_tensor(directory, shape, shard.dtype)
    for start in range(0, num_nodes, GATHER_CHUNK_ROWS):
        stop = min(start + GATHER_CHUNK_ROWS, num_nodes)
        n_id = torch.arange(start, stop, device=workspace.device)
        rows = workspace.gather_rows(
            lambda index: shard[index.to(shard.device)].to(workspace.device),
            n_id[:0] if directory is None else n_id,
        )
        if directory is not None:
            matrix[start:stop] = rows
    return matrix


def _build_result(
    manifest: dict[str, Any],
    tensors: dict[str, Tensor],
    adjacency: Csr,
    node_ids: np.ndarray | None,
) -> FitResult:
    metadata, inference = manifest['facts'], manifest['inference']
    # The rounding of a matrix product depends on the alignment of its operands,
    # which a memory-mapped file does not preserve.
    tensors = {
        key: tensor.clone() if key.startswith(WEIGHT_PREFIXES) else tensor
        for key, tensor in tensors.items()
    }
    embeddings = NodeEmbeddings(
        Workspace(adjacency.num_cols),
        tensors['z'],
        tensors['x'],
        tensors['informed'],
        manifest['num_feature_columns'],
        tuple(manifest['view_widths']),
    )
    blend = FeatureBlend(manifest['feature_weight'])
    options = parse_clustering_options(metadata['params'], len(embeddings))
    context = ClusteringContext(
        embeddings,
        adjacency,
        blend.edge_confidence,
        manifest['edges_tell'],
        options.readout,
        options.config,
        metadata['seed'],
        blend.uses_spectral_input or metadata['edges_from_features'],
    )
    return FitResult(
        encoder=_build_encoder(manifest['model'], tensors),
        embeddings=embeddings,
        adjacency=adjacency,
        blend=blend,
        edges_significant=manifest['edges_tell'],
        regressor=_build_regressor(tensors),
        inference_config=InferenceConfig(
            use_raw_features=inference['use_raw_features'],
            compress_weights=inference['compress_weights'],
            impute_features=inference['impute_features'],
            diffusion=DiffusionConfig(
                inference['hops'],
                inference['normalization'],
                inference['normalize_inputs'],
                inference['smoothing_hops'],
            ),
            blend_embeddings=inference['blend_embeddings'],
        ),
        clustering=_build_clustering(context, metadata, tensors),
        lineage=Lineage.from_json(manifest['lineage']),
        seed=metadata['seed'],
        duplicates=metadata['duplicates'],
        weight_transform=WeightTransform(
            metadata['weight_unit'],
            metadata['weight_limit'] or math.inf,
            metadata['weight_exponent'],
        ),
        weight_attribute=metadata['weight_attribute'],
        n_features_in=metadata['n_features_in'],
        column_encoder=load_column_encoder(metadata['columns']),
        node_ids=node_ids,
        node_types=metadata['node_types']
        and pd.Categorical.from_codes(
            tensors['node_type'].numpy(), metadata['node_types']
        ),
        n_neighbors=metadata['n_neighbors'],
        edges_from_features=metadata['edges_from_features'],
    )


def _build_clustering(
    context: ClusteringContext,
    metadata: dict[str, Any],
    tensors: dict[str, Tensor],
) -> Clustering:
    partition = Partition(
        tensors['partition.labels'],
        tensors['partition.second'],
        tensors['partition.confidence'],
        ClusterAssigner(tensors['rule.weight'], tensors['rule.bias']),
        ConfidenceModel(tensors['rule.centers'], tensors['rule.volume']),
    )
    scores: dict[int, float] | None = dict(metadata['n_clusters_scores'])
    if not scores and metadata['params']['n_clusters'] != 'auto':
        scores = None  # An automatic fit without structure has no scores.
    is_communities = metadata.get('is_communities', False)  # Not in version 1.
    selection = Selection(partition.n_clusters, scores, is_communities)
    clustering = Clustering(context, partition, selection)
    if 'partition.stability' in tensors:  # Version 1 computes both on access.
        clustering.stability = tensors['partition.stability']
        clustering.hierarchy = Hierarchy(
            tensors['hierarchy.leaf_labels'], tensors['hierarchy.ancestors']
        )
    return clustering


def _build_encoder(options: dict[str, Any], tensors: dict[str, Tensor]) -> S3GC:
    state = {'weight': tensors['model.weight'], 'slope': tensors['model.slope']}
    if 'model.table' in tensors:
        state['table'] = tensors['model.table']
    _, out_channels, in_channels = state['weight'].shape
    with torch.device('meta'):  # Skips allocation and random initialization.
        encoder = S3GC(
            in_channels,
            out_channels,
            len(state['table']) if 'table' in state else None,
            temperature=options['temperature'],
            reduce=options['reduce'],
            sparse=options['sparse'],
            init=options['init'],
            table_std=options['table_std'],
        )
    encoder.load_state_dict(state, assign=True)
    return encoder


def _build_regressor(tensors: dict[str, Tensor]) -> FeatureRegressor | None:
    if 'guess.weight' not in tensors:
        return None
    projection = Projection.from_state_dict(
        {
            key.removeprefix(PROJECTION_PREFIX): tensor
            for key, tensor in tensors.items()
            if key.startswith(PROJECTION_PREFIX)
        }
    )
    return FeatureRegressor(
        projection, tensors['guess.weight'], tensors['guess.bias']
    )


def _read_manifest(path: Path) -> dict[str, Any]:
    try:
        manifest = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"'{path.name}' is corrupt ({error})") from None
    if manifest['format'] != FORMAT or manifest['version'] > VERSION:
        raise ValueError(
            f'it is {manifest["format"]} version {manifest["version"]}, but '
            f'this release reads {FORMAT} up to version {VERSION}'
        )
    return manifest


def _write_json(path: Path, content: Any) -> None:
    def convert_value(value: Any) -> Any:
        return value.tolist() if isinstance(value, np.generic) else str(value)

    serialized = json.dumps(content, default=convert_value)
    path.write_text(serialized, encoding='utf-8')


def _write_node_ids(directory: Path, node_ids: np.ndarray | None) -> str | None:
    """Writes ``node_ids``, if there are any, and returns the file name."""
    if node_ids is None:
        return None
    if node_ids.dtype == object:
        _write_json(directory / JSON_IDS_FILE, node_ids.tolist())
        return JSON_IDS_FILE
    np.save(directory / ARRAY_IDS_FILE, node_ids)
    return ARRAY_IDS_FILE


def _read_node_ids(
    directory: Path, file_name: str | None, num_nodes: int
) -> np.ndarray | None:
    def restore_tuples(value: Any) -> Any:  # NetworkX ids can be tuples.
        is_list = isinstance(value, list)
        return tuple(map(restore_tuples, value)) if is_list else value

    if file_name is None:
        return None
    if file_name == JSON_IDS_FILE:
        values = json.loads((directory / JSON_IDS_FILE).read_bytes())
        node_ids = np.fromiter(map(restore_tuples, values), object, len(values))
    else:
        node_ids = np.load(directory / ARRAY_IDS_FILE, 'r')
    if len(node_ids) != num_nodes:
        raise ValueError(
            f"'{file_name}' has {len(node_ids)} ids, but the graph has "
            f'{num_nodes} nodes'
        )
    return node_ids
