"""Makes PyG's message-passing layers work on Python 3.15.

PyG 2.8.1 calls ``typing._eval_type`` without ``type_params``, which Python 3.15
requires, so constructing any ``MessagePassing`` layer raises ``TypeError``.
``torch_geometric_s3gc`` uses no such layer and does not patch PyG. Copy this
file beside a script that does use one.
"""

import sys
import typing

from torch_geometric import inspector


def patch_pyg_inspector() -> None:
    """Call this before constructing the first message-passing layer."""
    if sys.version_info >= (3, 15):
        inspector.eval_type = _evaluate_annotation


def _evaluate_annotation(annotation: object, namespace: dict) -> object:
    if isinstance(annotation, str):
        annotation = typing.ForwardRef(annotation)
    return typing._eval_type(annotation, namespace, None, type_params=())
