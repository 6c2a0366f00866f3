"""Makes worker processes import the package from another checkout."""

import argparse
import contextlib
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

PACKAGE_NAME = 'torch_geometric_s3gc'


def parse_checkout_directory(text: str) -> Path:
    if not Path(text, PACKAGE_NAME, '__init__.py').is_file():
        raise argparse.ArgumentTypeError(
            f"The directory '{text}' does not contain the package "
            f"'{PACKAGE_NAME}'"
        )
    return Path(text).resolve()


@contextlib.contextmanager
def use_checkout(checkout_directory: Path) -> Iterator[None]:
    """Puts the checkout's package first on ``sys.path``, which spawned
    processes inherit.

    The entry is a directory with only a link to the package, so the checkout's
    own ``benchmark`` does not replace this one. Modules that a worker imports
    can therefore use only names that both versions of the package have.
    """
    with tempfile.TemporaryDirectory() as link_directory:
        Path(link_directory, PACKAGE_NAME).symlink_to(
            checkout_directory / PACKAGE_NAME, target_is_directory=True
        )
        with patch.object(sys, 'path', [link_directory, *sys.path]):
            yield
