"""Validates and writes chunks of node features and labels."""

import numpy as np

from ..io.npy import NpyWriter


def select_feature_dtype(dtype: np.dtype | None) -> np.dtype:
    """Returns float16 for float16 input, and float32 otherwise."""
    is_half = dtype is not None and (dtype.kind, dtype.itemsize) == ('f', 2)
    return np.dtype(np.float16 if is_half else np.float32)


def append_features(writer: NpyWriter, chunk: np.ndarray) -> None:
    _check_real_dtype('x', chunk)
    dtype = select_feature_dtype(chunk.dtype)
    if (chunk.shape[1:], dtype) != (writer.row_shape, writer.dtype):
        raise ValueError(
            f"'x' has {chunk.shape[1]} columns of {dtype} from row "
            f'{writer.row_count}, but the preceding rows have '
            f'{writer.row_shape[0]} columns of {writer.dtype}'
        )
    with np.errstate(over='ignore'):
        x = np.ascontiguousarray(chunk, dtype)
    if not (is_finite := np.isfinite(x)).all():
        row, col = np.argwhere(~is_finite)[0]
        value = 'NaN' if np.isnan(x[row, col]) else chunk[row, col]
        raise ValueError(
            f"'x' is {value} at row {writer.row_count + row}, column {col}, "
            'but features must be finite in float32'
        )
    writer.append(x)


def append_labels(writer: NpyWriter, chunk: np.ndarray) -> None:
    _check_real_dtype('y', chunk)
    is_labeled = chunk >= 0  # False for NaN.
    with np.errstate(invalid='ignore'):
        labels = chunk.astype(np.int64)
    if (is_invalid := is_labeled & (labels != chunk)).any():
        row = int(is_invalid.argmax())
        raise ValueError(
            f"'y' is {chunk[row]} at row {writer.row_count + row}, but labels "
            'must be integers'
        )
    writer.append(np.where(is_labeled, labels, -1))


def _check_real_dtype(name: str, chunk: np.ndarray) -> None:
    if chunk.dtype.kind not in 'biuf':
        raise ValueError(
            f"'{name}' must contain real numbers (got {chunk.dtype})"
        )
