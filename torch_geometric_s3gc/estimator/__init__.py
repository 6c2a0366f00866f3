"""The scikit-learn interface."""

from ..cluster import ClusterChanges
from .arguments import EdgeArguments, convert_to_named_graph
from .diagnostics import NoStructureWarning
from .inputs import InputGraph, read_input
from .params import validate_params
from .prediction import Prediction, predict_nodes
from .result import FitResult
from .s3gc_clustering import S3GCClustering, get_fit_result
from .warm_start import RUN_PARAMETER_NAMES

__all__ = [
    'RUN_PARAMETER_NAMES',
    'ClusterChanges',
    'EdgeArguments',
    'FitResult',
    'InputGraph',
    'NoStructureWarning',
    'Prediction',
    'S3GCClustering',
    'convert_to_named_graph',
    'get_fit_result',
    'predict_nodes',
    'read_input',
    'validate_params',
]
