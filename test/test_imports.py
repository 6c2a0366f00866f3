"""Lazy exports of the package root."""

import subprocess
import sys

import pytest

import torch_geometric_s3gc


def test_subpackages_resolve_lazily_after_a_bare_import():
    script = (
        'import sys, torch_geometric_s3gc as s3gc\n'
        "assert 'torch' not in sys.modules\n"
        "assert {'ops', 'metrics', 'S3GC'} <= set(dir(s3gc))\n"
        'assert callable(s3gc.ops.backend)'
    )
    subprocess.run([sys.executable, '-c', script], check=True)


@pytest.mark.parametrize('name', torch_geometric_s3gc.__all__)
def test_exported_name_resolves(name):
    assert getattr(torch_geometric_s3gc, name).__name__ == name


@pytest.mark.parametrize('name', ['missing', '__main__'])
def test_unknown_attribute_raises(name):
    with pytest.raises(AttributeError, match=name):
        torch_geometric_s3gc.__getattr__(name)
