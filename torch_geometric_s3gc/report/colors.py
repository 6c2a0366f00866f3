"""The colors of the clusters, in the report and in exported graphs."""

PALETTE = (
    '#3d6fd9', '#e8792b', '#1fa37a', '#d9456b', '#8a5cd6', '#1ba3c6',
    '#c79a12', '#d160b8', '#6f9f2b', '#96603f', '#52607a', '#e35d4a',
    '#27477f', '#0f766e', '#8f2f62', '#8391e6',
)  # fmt: skip


def get_cluster_color(index: int) -> str:
    """``index`` differs from the cluster's number after a warm start."""
    return PALETTE[index % len(PALETTE)]
