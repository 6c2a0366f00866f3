"""The option ``--warm-start`` of ``s3gc cluster``."""

from argparse import Namespace
from typing import Any

from ..estimator import RUN_PARAMETER_NAMES, ClusterChanges
from ..estimator.s3gc_clustering import S3GCClustering
from .output import MODEL_DIRECTORY
from .summary import FitMetadata, load_fit_summary

MAX_LOGGED_EVENTS = 10  # Per event type.


def load_previous_model(args: Namespace, is_store: bool) -> S3GCClustering:
    """Returns the model of ``--warm-start``, with default resources.

    Unless the input is a store, which has its own, the unspecified input flags
    in ``args`` are set to those of that result.
    """
    metadata = FitMetadata.from_summary(load_fit_summary(args.warm_start))
    model = S3GCClustering.load(args.warm_start / MODEL_DIRECTORY)
    reset_names = set(RUN_PARAMETER_NAMES)
    if is_store:
        reset_names |= {'columns', 'ignore', 'duplicates'}
    else:
        flags = metadata.read_options | {'name_column': metadata.name_column}
        for name, value in flags.items():
            if getattr(args, name, None) is None:
                setattr(args, name, value)
    defaults = S3GCClustering(warm_start=True).get_params()
    return model.set_params(**{name: defaults[name] for name in reset_names})


def format_changes(changes: ClusterChanges) -> list[str]:
    """Returns the lines of the log."""

    def join_items(items: list[Any], separator: str = ', ') -> str:
        omitted_count = len(items) - MAX_LOGGED_EVENTS
        suffix = f' and {omitted_count:,} more' if omitted_count > 0 else ''
        return separator.join(map(str, items[:MAX_LOGGED_EVENTS])) + suffix

    merged = [
        f'{join_items(old)} into {new}' for new, old in changes.merged.items()
    ]
    split = [
        f'{old} into {join_items(new)}' for old, new in changes.split.items()
    ]
    events = {
        'Appeared': join_items(changes.appeared),
        'Vanished': join_items(changes.vanished),
        'Merged': join_items(merged, '; '),
        'Split': join_items(split, '; '),
    }
    lines = [f'{kind}: {text}' for kind, text in events.items() if text]
    action = (
        'trained again' if changes.retrained else 'updated the changed nodes'
    )
    return [
        f'The warm start {action}; {changes.kept_fraction:.1%} of the '
        'surviving nodes kept their cluster number',
        *(lines or ['No cluster appeared, vanished, merged or split']),
    ]
