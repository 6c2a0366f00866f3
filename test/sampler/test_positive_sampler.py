import random
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Data

from torch_geometric_s3gc import RandomWalkPositiveSampler as Sampler
from torch_geometric_s3gc.data import Graph
from torch_geometric_s3gc.sampler import random_walk
from torch_geometric_s3gc.utils import chunking

STAR = [[0, 0, 0, 0], [1, 2, 3, 4]]


def make_graph(edges, num_nodes, weight=None):
    data = Data(edge_index=torch.tensor(edges).long(), num_nodes=num_nodes)
    data.edge_weight = None if weight is None else torch.tensor(weight)
    return data


def to_node_sets(positives):
    return [set(row) - {-1} for row in positives.tolist()]


def compute_last_step_frequencies(data, seed, length, **options):
    """Returns the fraction of walks that end in -1, and in each node."""
    sampler = Sampler(data, length, 1, seed=0, **options)
    last_nodes = sampler.sample([seed] * 20_000)[0][:, -1]
    return (
        (last_nodes + 1).bincount(minlength=data.num_nodes + 1) / 20_000
    ).tolist()


def test_repr(ring):
    assert repr(Sampler(ring, 3, 4, 5)) == (
        'RandomWalkPositiveSampler(walk_length=3, walks_per_node=4, '
        'num_negatives=5)'
    )


@pytest.mark.parametrize('length', [1, 2, 3])
def test_positives_are_distinct_reachable_nodes(length, ring, backend, device):
    sampler = Sampler(ring.to(device), length, 100, backend=backend, seed=0)
    positives, _ = sampler.sample(torch.tensor([10, 0, 30, 0, 50])[::2])
    assert (positives.shape, positives.device) == ((3, 100 * length), device)
    for seed, row in zip((10, 30, 50), positives):
        reachable = [
            *range(seed - length, seed),
            *range(seed + 1, seed + length + 1),
        ]
        assert sorted(row[row != -1].tolist()) == reachable


def test_positives_stay_in_their_component(backend, device):
    data = make_graph([[10, 20, 30], [20, 30, 10]], 50).to(device)
    sampler = Sampler(data, 4, 10, backend=backend, seed=0)
    triangle = {10, 20, 30}
    expected = [triangle - {i} if i in triangle else set() for i in range(50)]
    assert to_node_sets(sampler.sample(range(50))[0]) == expected


def test_directed_walks_stop_at_sinks(backend, device):
    data = make_graph([[0, 1, 3], [1, 2, 4]], 5).to(device)
    sampler = Sampler(data, 4, 1, directed=True, backend=backend)
    assert to_node_sets(sampler.sample(range(5))[0]) == [
        {1, 2},
        {2},
        set(),
        {4},
        set(),
    ]


def test_duplicates_max_ignores_duplicates_and_self_loops(backend, device):
    data = make_graph([[0, 0, 1, 0, 2], [1, 1, 0, 0, 0]], 3).to(device)
    frequencies = compute_last_step_frequencies(
        data, 0, 1, backend=backend, duplicates='max'
    )
    assert frequencies == pytest.approx([0, 0, 0.5, 0.5], abs=0.015)


def test_duplicates_in_one_direction_are_summed(device):
    data = make_graph([[0, 0, 0, 1, 0, 2], [1, 1, 1, 0, 0, 0]], 3).to(device)
    frequencies = compute_last_step_frequencies(data, 0, 1)
    assert frequencies == pytest.approx([0, 0, 0.75, 0.25], abs=0.015)


def test_cumulative_weight_continues_across_chunks(monkeypatch):
    monkeypatch.setattr(chunking, 'MAX_CHUNK_ENTRIES', 2)
    data = make_graph([[0, 0, 1], [1, 3, 3]], 5, [1.0, 3, 1])
    walker = random_walk.RandomWalker(Graph.read(data), 1, 1, 'builtin')
    expected = [0, 0.25, 1, 1.5, 2, 2.75, 3]
    assert walker.cumulative_weight.tolist() == expected


def test_weight_attribute_is_used_without_edge_weight():
    data = make_graph([[0, 0], [1, 2]], 3)
    data.weight = torch.tensor([9.0, 1])
    frequencies = compute_last_step_frequencies(data, 0, 1)
    assert frequencies == pytest.approx([0, 0, 0.9, 0.1], abs=0.015)
    data.edge_weight = torch.tensor([1.0, 4])
    frequencies = compute_last_step_frequencies(data, 0, 1)
    assert frequencies == pytest.approx([0, 0, 0.2, 0.8], abs=0.015)


def test_steps_follow_weights(device):
    data = make_graph([[0, 0, 0], [1, 2, 3]], 4, [8.0, 2, 0]).to(device)
    frequencies = compute_last_step_frequencies(data, 0, 1)
    assert frequencies == pytest.approx([0, 0, 0.8, 0.2, 0], abs=0.01)
    assert frequencies[-1] == 0


def test_small_weights_keep_precision_after_large_weights(device):
    data = make_graph([[0, 2, 2], [1, 3, 4]], 5, [1e30, 3e-30, 1e-30]).to(
        device
    )
    frequencies = compute_last_step_frequencies(data, 2, 1)
    assert frequencies == pytest.approx([0, 0, 0, 0, 0.75, 0.25], abs=0.01)


@pytest.mark.parametrize(('p', 'return_rate'), [(4, 0.077), (0.25, 0.571)])
def test_node2vec_return_rate(p, return_rate, device):
    frequencies = compute_last_step_frequencies(
        make_graph(STAR, 5).to(device), 1, 2, p=p
    )
    assert frequencies[0] == pytest.approx(return_rate, abs=0.01)


def test_node2vec_bias_multiplies_weights(device):
    # From 0, a first step to 1 has probability 1/2. Then 0, 2 and 3 have odds
    # 1/p : 2 : 3/q. After a first step to 2, 0 and 1 have odds 1/p : 2.
    data = make_graph([[0, 0, 1, 1], [1, 2, 2, 3]], 4, [1.0, 1, 2, 3]).to(
        device
    )
    frequencies = compute_last_step_frequencies(data, 0, 2, p=0.5, q=0.5)
    assert frequencies == pytest.approx([0.35, 0, 0.25, 0.1, 0.3], abs=0.015)


@pytest.mark.parametrize('options', [{}, {'q': 2}])
def test_hub_of_300_000_nodes(options):
    ring = torch.arange(1, 300_001)
    edges = [torch.stack([ring, other]) for other in (ring.roll(1), 0 * ring)]
    data = Data(edge_index=torch.cat(edges, 1), num_nodes=300_001)
    sampler = Sampler(data, 3, 1, seed=0, **options)
    first_nodes = sampler.sample(torch.arange(300_001))[0][:, 0]
    assert (first_nodes == 0).float().mean() == pytest.approx(1 / 3, abs=0.01)
    batch = next(iter(sampler.loader([0], num_neighbors=[5, 5])))
    assert batch.num_edges < 2000


@pytest.mark.parametrize('num_negatives', [1, 7, 59, 60])
def test_negatives_are_distinct_and_uniform(num_negatives, ring, device):
    options = {'num_negatives': num_negatives, 'seed': 0}
    sampler = Sampler(ring.to(device), shared_negatives=False, **options)
    negatives = sampler.sample([0] * 20_000)[1]
    assert negatives.shape == (20_000, num_negatives)
    assert (negatives.sort().values.diff() > 0).all()
    frequencies = negatives.flatten().bincount() / 20_000
    assert frequencies.tolist() == pytest.approx(
        [num_negatives / 60] * 60, abs=0.01
    )

    sampler = Sampler(ring, **options)
    samples = torch.stack([sampler.sample([0])[1] for _ in range(30)])
    assert samples.shape == (30, num_negatives)
    assert len(samples.unique()) > 15


@pytest.mark.parametrize('num_nodes', [1, 3])
def test_no_edges_and_few_nodes(num_nodes, backend):
    sampler = Sampler(Data(num_nodes=num_nodes), backend=backend)
    positives, negatives = sampler.sample([0])
    assert positives.tolist() == [[-1] * 10]
    assert sorted(negatives.tolist()) == list(range(num_nodes))


@pytest.mark.parametrize(('shared', 'shape'), [(True, (60,)), (False, (0, 20))])
def test_no_seeds(shared, shape, ring, backend):
    sampler = Sampler(ring, shared_negatives=shared, backend=backend)
    assert [out.shape for out in sampler.sample([])] == [(0, 10), shape]


def test_seed_is_deterministic_and_calls_differ(ring, backend, device):
    def sample_twice(seed):
        sampler = Sampler(ring.to(device), backend=backend, seed=seed)
        return [[t.tolist() for t in sampler.sample(range(60))] for _ in 'ab']

    (first, second), other_seed_samples = sample_twice(0), sample_twice(1)[0]
    assert sample_twice(0) == [first, second]
    assert first[0] != second[0] and first[1] != second[1]
    assert (
        first[0] != other_seed_samples[0] and first[1] != other_seed_samples[1]
    )
    assert sample_twice(None) != sample_twice(None)


@pytest.mark.slow
def test_seed_is_deterministic_across_processes(ring, tmp_path, monkeypatch):
    torch.save(ring.edge_index, tmp_path / 'edges.pt')
    script = (
        'import sys, torch, torch_geometric as pyg, torch_geometric_s3gc as s\n'
        'data = pyg.data.Data(torch.ones(60, 1), torch.load(sys.argv[1]))\n'
        'print(s.RandomWalkPositiveSampler(data, seed=3).sample([0, 9]))'
    )
    monkeypatch.setenv('PYTHONHASHSEED', '123')
    command = [sys.executable, '-c', script, tmp_path / 'edges.pt']
    out = subprocess.check_output(command, text=True)
    assert out.strip() == str(Sampler(ring, seed=3).sample([0, 9]))


@pytest.mark.parametrize('seed', [0, None])
def test_global_state_and_data_are_not_modified(seed, ring, backend):
    def get_global_state():
        return (
            torch.get_rng_state().tolist(),
            np.random.get_state()[1].tolist(),
            random.getstate(),
            torch.get_num_threads(),
        )

    initial_state, original = get_global_state(), ring.clone()
    sampler = Sampler(ring, backend=backend, seed=seed)
    if seed is None:  # The constructor has drawn one from torch's generator.
        initial_state = get_global_state()[:1] + initial_state[1:]
    for batch in sampler.loader(num_neighbors=[1], batch_size=30, shuffle=True):
        batch.x.zero_()
    assert get_global_state() == initial_state
    assert ring.keys() == original.keys()
    assert_close((ring.x, ring.edge_index), (original.x, original.edge_index))


@pytest.mark.extensions
def test_auto_selects_torch_cluster_only_for_uniform_walks():
    data, weighted = make_graph(STAR, 5), make_graph(STAR, 5, [1.0, 2, 3, 4])
    assert Sampler(data).backend == 'torch_cluster'
    assert Sampler(data, q=2).backend == Sampler(weighted).backend == 'builtin'


@pytest.fixture
def break_extension(monkeypatch, tmp_path):
    """Shadows a module with one whose import raises ``error_type``."""

    def shadow_module(name, error_type):
        source = f"raise {error_type}('undefined symbol')"
        (tmp_path / f'{name}.py').write_text(source)
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.delitem(sys.modules, name, raising=False)

    return shadow_module


@pytest.mark.parametrize('error_type', ['ModuleNotFoundError', 'OSError'])
def test_auto_skips_unimportable_extensions(error_type, ring, break_extension):
    for name in 'torch_cluster', 'pyg_lib':
        break_extension(name, error_type)
        message = f'{name.replace("_", "-")}.*undefined symbol'
        with pytest.raises(ImportError, match=message):
            Sampler(ring, backend=name)
    sampler = Sampler(ring)
    assert sampler.backend == 'builtin'
    assert next(iter(sampler.loader())).positives[0, 0] >= 0


@pytest.mark.extensions
def test_auto_selects_pyg_lib_without_torch_cluster(ring, break_extension):
    break_extension('torch_cluster', 'OSError')
    assert Sampler(ring).backend == 'pyg_lib'


@pytest.mark.parametrize(
    ('seeds', 'message'),
    [
        ([0, 60], "'seeds'.* 60"),
        ([-1], "'seeds'.* -1"),
        ([10**9], "'seeds'.* 1000000000"),
        ([0.5], 'integers'),
        ([[0]], 'one-dimensional'),
    ],
)
def test_invalid_seeds_raise(seeds, message, ring, backend):
    with pytest.raises(ValueError, match=message):
        Sampler(ring, backend=backend).sample(seeds)


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        ({'walk_length': 0}, "'walk_length'.*got 0"),
        ({'walks_per_node': 1.5}, "'walks_per_node'.*got 1.5"),
        ({'num_negatives': 0}, "'num_negatives'.*got 0"),
        ({'p': 0}, "'p'.*got 0"),
        ({'seed': -1}, "'seed'.*got -1"),
        ({'duplicates': 'min'}, "'duplicates'.*got 'min'"),
        ({'backend': 'dgl'}, "got 'dgl'"),
        ({'backend': 'torch_cluster', 'p': 2}, "use backend='builtin'"),
        ({'backend': 'pyg_lib', 'q': 2}, "use backend='builtin'"),
    ],
)
def test_invalid_parameters_raise(options, message, ring):
    with pytest.raises(ValueError, match=message):
        Sampler(ring, **options)
