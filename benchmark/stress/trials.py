"""Runs a case through its scenario, and checks the outcome."""

import contextlib
import os
import re
import signal
import tempfile
import traceback
import warnings
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from torch_geometric_s3gc import NoStructureWarning, S3GCClustering, cli

from . import command, inputs, parts, refits
from .cases import BASIC_SCENARIO, NUM_NEW_NODES, Case, sample_cluster_params
from .checks import check_fit, check_round_trip, check_rows
from .graphs import (
    FEATURE_TRANSFORMS,
    WEIGHT_SAMPLERS,
    build_fit_arguments,
    choose_item,
)

TIMEOUT_SECONDS = 300  # The first case may compile the kernels.


def _run_basic_case(case: Case) -> str | None:
    if case.uses_cli:
        return command.run_command_case(case)
    return _run_estimator_case(case)


# Each function returns the error message for an invalid case.
SCENARIOS: dict[str, Callable[[Case], str | None]] = {
    BASIC_SCENARIO: _run_basic_case,
    'recut': refits.run_recut,
    'graph-prediction': refits.run_graph_prediction,
    'warm-start': refits.run_warm_starts,
    'edge-weights': inputs.run_edge_weights,
    'points': inputs.run_points,
    'node-types': inputs.run_node_types,
    'parts': parts.run_parts,
    'result-commands': command.run_result_commands,
}
if find_spec('anndata'):
    SCENARIOS['anndata'] = inputs.run_annotated_data


def run_case(case: Case) -> str:
    """Returns 'valid' or 'rejected', and raises for any other outcome."""
    with _isolate_case():
        error = SCENARIOS[case.scenario](case)
    if error is None:
        assert case.error_pattern is None, (
            f'No error matching: {case.error_pattern}'
        )
        return 'valid'
    assert case.error_pattern, f'A valid case was rejected: {error}'
    assert re.search(case.error_pattern, error), (
        f'{case.error_pattern} is not in: {error}'
    )
    assert '\n' not in error, f'Multi-line error: {error}'
    return 'rejected'


@contextlib.contextmanager
def _isolate_case() -> Iterator[None]:
    """Runs in an empty directory, with a timeout and with ``RuntimeWarning`` as
    an error."""

    def raise_timeout(*_: Any) -> None:
        raise AssertionError(f'Timed out after {TIMEOUT_SECONDS} s')

    with contextlib.ExitStack() as stack:
        work_directory = stack.enter_context(tempfile.TemporaryDirectory())
        stack.callback(os.chdir, Path.cwd())
        os.chdir(work_directory)
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter('error', RuntimeWarning)
        warnings.simplefilter('ignore', NoStructureWarning)
        warnings.filterwarnings('ignore', "All rows of 'X' are identical")
        previous_handler = signal.signal(signal.SIGALRM, raise_timeout)
        stack.callback(signal.signal, signal.SIGALRM, previous_handler)
        stack.callback(signal.alarm, 0)
        signal.alarm(TIMEOUT_SECONDS)
        yield


def _run_estimator_case(case: Case) -> str | None:
    rng, num_nodes, x = case.rng, case.num_nodes, case.x
    fitted_x, new_x = (
        (None, None) if x is None else (x[:num_nodes], x[num_nodes:])
    )
    model = S3GCClustering(**case.options)
    try:
        model.fit(
            **build_fit_arguments(
                rng, num_nodes, case.edges, case.weight, fitted_x
            )
        )
    except (OSError, TypeError, ValueError) as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        is_package_error = (
            Path(cli.__file__).parents[1] in Path(frame.filename).parents
        )
        if not (
            case.error_pattern
            and is_package_error
            and str(frame.line).startswith('raise')
        ):
            raise
        assert not hasattr(model, 'embedding_') and not os.listdir()
        return str(error)
    assert not any(path.is_file() for path in Path().rglob('*'))
    check_fit(model, num_nodes)
    check_fit(model.recut(**sample_cluster_params(rng, num_nodes)), num_nodes)

    edges = case.sample_new_edges()
    edge_arguments = {'edge_index': edges, 'num_nodes': NUM_NEW_NODES}
    if case.weight is not None:  # The scale may differ from the fit.
        edge_arguments['edge_weight'] = choose_item(
            rng, WEIGHT_SAMPLERS.values()
        )(rng, edges.shape[1])
    if isinstance(x, np.ndarray) and rng.random() < 0.3:
        new_x = choose_item(rng, FEATURE_TRANSFORMS.values())(
            rng.normal(size=new_x.shape)
        )
    new_x = choose_item(rng, [new_x, new_x, None])
    predictions = model.predict_frame(new_x, **edge_arguments)
    check_rows(
        predictions,
        model.transform(new_x, **edge_arguments),
        NUM_NEW_NODES,
        np.arange(model.n_clusters_),
    )

    loaded_model = check_round_trip(model)
    pd.testing.assert_frame_equal(
        loaded_model.predict_frame(new_x, **edge_arguments), predictions
    )
    return None
