import json

import numpy as np
import pytest

from torch_geometric_s3gc.cluster import ClusterChanges, Lineage


def match_labels(previous_labels, labels, previous_index=None, reuse=False):
    if previous_index is None:
        previous_index = range(len(labels))
    return Lineage.create(max(previous_labels) + 1).match_clusters(
        *map(np.array, (previous_labels, labels, previous_index)), reuse
    )


def test_each_kind_of_change_is_reported():
    # 0 splits, 1 and 2 merge, the nodes of 3 are removed, and 4 is unchanged.
    lineage = match_labels(
        [0, 0, 0, 0, 0, 1, 1, 1, 2, 2, 3, 3, 4],
        [1, 1, 1, 2, 2, 0, 0, 0, 0, 0, 3, 3, 4],
        [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, -1, -1, 12],
    )
    assert lineage.numbers.tolist() == [1, 0, 5, 6, 4]
    assert lineage.next_number == 7
    assert lineage.changes == ClusterChanges(
        appeared=[6],
        vanished=[3],
        merged={1: [1, 2]},
        split={0: [0, 5]},
        kept_fraction=7 / 11,
        retrained=True,
    )
    restored = Lineage.from_json(json.loads(json.dumps(lineage.to_json())))
    assert restored.changes == lineage.changes
    assert restored.numbers.tolist() == lineage.numbers.tolist()


@pytest.mark.parametrize('reuse, expected', [(False, [1, 2]), (True, [1, 0])])
def test_number_of_a_vanished_cluster(reuse, expected):
    lineage = match_labels([0, 0, 1, 1], [0, 0, 1, 1], [2, 3, -1, -1], reuse)
    assert lineage.numbers.tolist() == expected


@pytest.mark.parametrize('seed', range(10))
def test_random_partitions_get_distinct_numbers(seed):
    rng = np.random.default_rng(seed)
    previous_labels, labels = (
        rng.permutation(np.arange(30) % count)
        for count in rng.integers(1, 12, 2)
    )
    numbers = match_labels(previous_labels, labels).numbers
    assert len(set(numbers)) == labels.max() + 1

    permutation = rng.permutation(previous_labels.max() + 1)
    labels = permutation[previous_labels]
    numbers = match_labels(previous_labels, labels).numbers
    assert (numbers[labels] == previous_labels).all()
