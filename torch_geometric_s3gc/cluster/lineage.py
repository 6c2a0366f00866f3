"""Matches the clusters of consecutive fits, so that they keep their numbers."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

# Two clusters are linked if their common nodes are this fraction of either
# cluster, or the second fraction of both.
MIN_OVERLAP_OF_EITHER, MIN_OVERLAP_OF_BOTH = 1 / 2, 1 / 3


@dataclass(frozen=True)
class ClusterChanges:
    """How the clusters of a warm start relate to those of the previous fit.

    Two clusters are linked if their common nodes are at least half of one, or
    a third of both.

    Args:
        appeared: The clusters without a link to a previous cluster.
        vanished: The previous clusters without a link.
        merged: The previous clusters of each cluster that has several links.
        split: The clusters of each previous cluster that has several links.
        kept_fraction: The fraction of the nodes in both graphs whose cluster
            number is unchanged, or 0 if there are no such nodes.
        retrained: Whether the embeddings were trained again, not updated.
    """

    appeared: list[int]
    vanished: list[int]
    merged: dict[int, list[int]]
    split: dict[int, list[int]]
    kept_fraction: float
    retrained: bool

    def to_json(self) -> dict[str, Any]:
        """Returns JSON-compatible values, in which keys are strings."""
        return _convert_event_keys(asdict(self), str)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> 'ClusterChanges':
        return cls(**_convert_event_keys(saved, int))


class Lineage(NamedTuple):
    """The state that one warm start passes to the next.

    A :class:`Partition` indexes its clusters by descending size, and this maps
    those indices to the public cluster numbers.

    Args:
        numbers: The number of each cluster.
        next_number: The lowest number that no cluster has ever had.
        drift: For each cluster, the fraction of it that has changed since the
            embeddings were trained.
        changes: The comparison with the previous fit, if there was one.
    """

    numbers: np.ndarray
    next_number: int
    drift: np.ndarray
    changes: ClusterChanges | None = None

    @classmethod
    def create(cls, n_clusters: int, drift: float = 0.0) -> 'Lineage':
        """Returns the lineage of clusters without predecessors."""
        return cls(
            np.arange(n_clusters), n_clusters, np.full(n_clusters, drift)
        )

    def match_clusters(
        self,
        previous_labels: np.ndarray,
        labels: np.ndarray,
        previous_index: np.ndarray,
        reuse_numbers: bool,
        drift: np.ndarray | None = None,
    ) -> 'Lineage':
        """Returns the lineage of ``labels``, where this one is that of
        ``previous_labels``.

        In descending order of their overlap, linked clusters inherit the
        previous numbers. The other clusters get new numbers.

        Args:
            previous_labels: The cluster index of each previous node.
            labels: The cluster index of each node.
            previous_index: The previous index of each node, or -1.
            reuse_numbers: Whether new numbers are the lowest that are not in
                use. Otherwise they start at ``next_number``.
            drift: The drift of each previous cluster, or :obj:`None` if the
                embeddings were trained again.
        """
        is_surviving = previous_index >= 0
        sources = previous_labels[previous_index[is_surviving]]
        targets = labels[is_surviving]
        sizes = np.bincount(labels)
        links = _find_links(
            sources, targets, np.bincount(previous_labels), sizes
        )

        predecessors = np.full(len(sizes), -1)
        is_inherited = np.zeros(len(self.numbers), bool)
        for source, target in links.tolist():
            if predecessors[target] < 0 and not is_inherited[source]:
                predecessors[target], is_inherited[source] = source, True
        numbers, is_new = self.numbers[predecessors], predecessors < 0
        candidates = np.arange(len(sizes))
        if not reuse_numbers:
            candidates += self.next_number
        unused_numbers = np.setdiff1d(candidates, numbers[~is_new])
        numbers[is_new] = unused_numbers[: is_new.sum()]

        is_kept = self.numbers[sources] == numbers[targets]
        link_sources, link_targets = (
            self.numbers[links[:, 0]],
            numbers[links[:, 1]],
        )
        changes = ClusterChanges(
            appeared=np.setdiff1d(numbers, link_targets).tolist(),
            vanished=np.setdiff1d(self.numbers, link_sources).tolist(),
            merged=_group_multiple_links(link_targets, link_sources),
            split=_group_multiple_links(link_sources, link_targets),
            kept_fraction=int(is_kept.sum()) / max(len(is_kept), 1),
            retrained=drift is None,
        )
        return Lineage(
            numbers,
            max(self.next_number, int(numbers.max()) + 1),
            np.zeros(len(sizes))
            if drift is None
            else np.where(is_new, drift.mean(), drift[predecessors]),
            changes,
        )

    def to_json(self) -> dict[str, Any]:
        return {
            'numbers': self.numbers.tolist(),
            'next_number': self.next_number,
            'drift': self.drift.tolist(),
            'changes': self.changes and self.changes.to_json(),
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> 'Lineage':
        return cls(
            np.array(saved['numbers'], np.int64),
            saved['next_number'],
            np.array(saved['drift'], np.float64),
            saved['changes'] and ClusterChanges.from_json(saved['changes']),
        )


def _find_links(
    sources: np.ndarray,
    targets: np.ndarray,
    source_sizes: np.ndarray,
    target_sizes: np.ndarray,
) -> np.ndarray:
    """Returns a row for each linked pair of clusters, by descending overlap,
    given the two clusters of each surviving node."""
    keys = sources.astype(np.int64) * len(target_sizes) + targets
    keys, overlap = np.unique(keys, return_counts=True)
    pairs = np.stack(np.divmod(keys, len(target_sizes)), 1)
    sizes = np.stack([source_sizes[pairs[:, 0]], target_sizes[pairs[:, 1]]])
    is_linked = overlap >= MIN_OVERLAP_OF_EITHER * sizes.min(0)
    is_linked |= overlap >= MIN_OVERLAP_OF_BOTH * sizes.max(0)
    return pairs[is_linked][np.argsort(-overlap[is_linked], kind='stable')]


def _group_multiple_links(
    keys: np.ndarray, values: np.ndarray
) -> dict[int, list[int]]:
    groups = defaultdict(list)
    for key, value in sorted(zip(keys.tolist(), values.tolist())):
        groups[key].append(value)
    return {key: group for key, group in groups.items() if len(group) > 1}


def _convert_event_keys(
    fields: dict[str, Any], key_type: type
) -> dict[str, Any]:
    return fields | {
        name: {key_type(key): group for key, group in fields[name].items()}
        for name in ('merged', 'split')
    }
