"""The input flags of the command reach ``read_graph``."""

import dataclasses
import re

import pytest

from torch_geometric_s3gc.cli import main
from torch_geometric_s3gc.cli.parser import FORMAT_HELP, READ_OPTION_NAMES
from torch_geometric_s3gc.store import Store
from torch_geometric_s3gc.tables.options import (
    FILE_FORMATS,
    TABLE_LAYOUTS,
    ReadOptions,
)


def test_parser_lists_every_option_and_format():
    fields = dataclasses.fields(ReadOptions)
    assert set(READ_OPTION_NAMES) == {field.name for field in fields}
    formats = {*TABLE_LAYOUTS, *FILE_FORMATS}
    assert formats <= set(re.findall(r'[\w-]+', FORMAT_HELP))


@pytest.mark.parametrize(
    'flags, expected',
    [
        ('--bipartite', (24, 2)),
        ('--no-bipartite --duplicates max', (18, 1)),
        ('--format adjlist', (18, 2)),
    ],
)
def test_suggested_flag_resolves_the_error(
    tmp_path, write_rows, memberships, capsys, flags, expected
):
    path = write_rows(memberships + memberships[-1:])
    argv = ['prepare', str(path), '--out', str(tmp_path / 'store')]
    assert main(argv) == 1
    assert '--no-bipartite' in capsys.readouterr().err
    assert main(argv + flags.split()) == 0
    store = Store(tmp_path / 'store')
    max_weight = store.graph().adjacency.to_dense().max()
    assert (store.num_nodes, max_weight) == expected
