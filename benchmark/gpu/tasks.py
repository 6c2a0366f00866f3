"""The measurements, in descending order of priority."""

import functools
import os
from collections.abc import Callable, Collection
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import torch
from torch_geometric.data import Data

from ..graphs import GRAPH_DIRECTORY_VARIABLE
from ..results import NOT_INSTALLED
from ..shapes import PAPERS_TENTH, PRODUCTS, REDDIT, GraphSpec
from . import fits, peers
from .generator import generate_data
from .kernels import measure_kernels
from .timing import Row

SPECS = {
    'cora': GraphSpec(2708, 7, 3.9, 1433, 0.68, 2.9, imbalance=4.5),
    'arxiv': GraphSpec(169_343, 40, 13.7, 128, 0.33, 3.0),
    'reddit': REDDIT,
    'products': PRODUCTS,
    'papers100m': PAPERS_TENTH.scale_nodes(10),
}
PARITY_GRAPHS = ('cora', 'pubmed', 'photo', 'debian', 'arxiv')
FIT_OPTIONS: dict[str, dict[str, Any]] = {
    'default': {},
    'torch': {'backend': 'torch'},
    'triton': {'backend': 'triton'},
    'upload': {'from_cpu': True},
    'auto-k': {'n_clusters': 'auto'},
    'cpu': {'from_cpu': True, 'device': 'cpu'},
    'disk': {'from_cpu': True, 'on_disk': True},
}
STREAMED_RUNS = ('default', 'torch', 'triton')  # Of the largest graph.
PEERS = {'ms2cag': peers.measure_ms2cag, 'pyagc': peers.measure_pyagc_s3gc}
RUN_GROUPS = (
    ('default', 'profile'),
    ('kernels', 'torch', 'triton', 'upload', 'example'),
    ('auto-k', 'cpu', 'disk'),
    tuple(PEERS),
)
RUNS = ('parity', *(run for group in RUN_GROUPS for run in group))


class Task(NamedTuple):
    """A function that returns rows for the table ``section``."""

    section: str
    name: str
    function: Callable[[], list[Row]]


def list_tasks(
    specs: dict[str, GraphSpec], runs: Collection[str], device: torch.device
) -> list[Task]:
    tasks = []
    if 'parity' in runs and os.environ.get(GRAPH_DIRECTORY_VARIABLE):
        for name in PARITY_GRAPHS:
            compare = partial(fits.compare_with_cpu, name, device)
            tasks.append(Task('NMI on real graphs', name, compare))
    for group in RUN_GROUPS:
        for name, spec in specs.items():
            tasks += [
                _make_task(name, spec, run, device)
                for run in group
                if run in runs
                and (name != 'papers100m' or run in STREAMED_RUNS)
                and (name == 'reddit' or run != 'example')
            ]
    return tasks


def _make_task(
    name: str, spec: GraphSpec, run: str, device: torch.device
) -> Task:
    section = f'{name}, {run}' if run in ('profile', 'kernels') else name
    function = partial(_measure_run, spec, run, device)
    if name == 'papers100m':
        function = partial(function, is_streamed=True)
    return Task(f'{section}. {spec.describe()}', run, function)


def _measure_run(
    spec: GraphSpec, run: str, device: torch.device, is_streamed: bool = False
) -> list[Row]:
    has_triton = device.type == 'cuda' and find_spec('triton') is not None
    if run == 'triton' and device.type != 'cuda':
        return [{'Status': 'requires a GPU'}]
    if (run in PEERS and find_spec('pyagc') is None) or (
        run == 'triton' and not has_triton
    ):
        return [{'Status': NOT_INSTALLED}]
    if run == 'pyagc' and find_spec('pyg_lib') is None:
        return [{'Status': 'requires pyg-lib'}]
    if is_streamed:
        _get_data.cache_clear()
        return fits.measure_streamed_fit(spec, device, **FIT_OPTIONS[run])
    data, k = _get_data(spec, device), spec.num_clusters
    if run in FIT_OPTIONS:
        return fits.measure_warm_fit(data, k, device, **FIT_OPTIONS[run])
    if run == 'kernels':
        backends = ['torch', 'triton'] if has_triton else ['torch']
        return measure_kernels(data, backends, device)
    if run == 'example':
        return fits.measure_reddit_example(data)
    return PEERS.get(run, fits.profile_fit)(data, k, device)


@functools.lru_cache(maxsize=1)
def _get_data(spec: GraphSpec, device: torch.device) -> Data:
    return generate_data(spec, device)
