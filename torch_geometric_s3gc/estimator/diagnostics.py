"""The estimator's warnings."""

import contextlib
import os
import warnings
from pathlib import Path

# `contextlib` has the frames of decorators and of `ExitStack`.
INTERNAL_FILE_PREFIXES = (
    f'{Path(__file__).parents[1]}{os.sep}',
    os.path.splitext(contextlib.__file__)[0],
)


class NoStructureWarning(UserWarning):
    """Neither the edges nor the features of a graph have cluster structure."""


def warn_caller(message: str, category: type[Warning] = UserWarning) -> None:
    """Issues a warning that points to the first caller outside this package."""
    warnings.warn(
        message,
        category,
        stacklevel=2,
        skip_file_prefixes=INTERNAL_FILE_PREFIXES,
    )
