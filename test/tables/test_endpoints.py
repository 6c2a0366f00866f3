"""The endpoint columns, their ids and their id spaces."""

import numpy as np
import pandas as pd
import pytest

from torch_geometric_s3gc.tables import read_graph

EDGE_COUNT = 600
ROWS = np.arange(EDGE_COUNT)
RNG = np.random.default_rng(0)
SOURCES = RNG.integers(60, size=EDGE_COUNT)
TARGETS = (SOURCES + RNG.integers(1, 60, EDGE_COUNT)) % 60
ITEMS = 1000 + RNG.integers(30, size=EDGE_COUNT)
RATINGS = RNG.integers(1, 6, EDGE_COUNT)
CHANNELS = RNG.choice(['web', 'app'], EDGE_COUNT)
DATES = [f'2024-01-{row % 28 + 1:02}' for row in ROWS]
UUIDS = [f'{number:x}' for number in RNG.integers(2**62, size=EDGE_COUNT)]


def build_frame(**columns):
    return pd.DataFrame(columns)


@pytest.fixture(params=['csv', 'data frame'])
def read_frame(request, tmp_path):
    """Reads a DataFrame, directly or through a file."""

    def read_frame(frame, *nodes, **options):
        if request.param == 'data frame':
            return read_graph(frame, *nodes, **options)
        has_header = isinstance(frame.columns[0], str)
        frame.to_csv(tmp_path / 'edges.csv', index=False, header=has_header)
        return read_graph(tmp_path / 'edges.csv', *nodes, **options)

    return read_frame


def remove_header(frame):
    return frame.set_axis(range(frame.shape[1]), axis=1)


@pytest.mark.parametrize(
    'frame, expected',
    [
        (build_frame(tx_id=ROWS + 1, payer=SOURCES, payee=TARGETS), (1, 2)),
        (build_frame(**{'Unnamed: 0': ROWS}, a=SOURCES, b=TARGETS), (1, 2)),
        (build_frame(t=16 * 10**8 + 7 * ROWS, a=SOURCES, b=TARGETS), (1, 2)),
        (build_frame(day=DATES, user=SOURCES, item=ITEMS), (1, 2)),
        (build_frame(rating_id=ROWS, user_id=SOURCES, movie_id=ITEMS), (1, 2)),
        (build_frame(uuid=UUIDS, from_bank=SOURCES, to_bank=TARGETS), (1, 2)),
        (build_frame(gene_x=SOURCES, verb='binds', gene_y=TARGETS), (0, 2)),
        (build_frame(a=SOURCES, relation=RATINGS, b=TARGETS), (0, 2)),
        (build_frame(origin=SOURCES, dest=TARGETS, source=CHANNELS), (0, 1)),
        (build_frame(a=SOURCES, b=ITEMS, **{'from': DATES}, to=DATES), (0, 1)),
        (remove_header(build_frame(a=ROWS, b=SOURCES, c=TARGETS)), (1, 2)),
        (remove_header(build_frame(a=SOURCES, b=CHANNELS, c=TARGETS)), (0, 2)),
        (build_frame(year=2000 + RATINGS, actor=SOURCES, film=ITEMS), (1, 2)),
        # Ordinary edge lists, whose first two columns are the endpoints.
        (build_frame(a=SOURCES, b=ITEMS, c=RATINGS, d=RATINGS[::-1]), (0, 1)),
        (build_frame(home=SOURCES, away=TARGETS, x1=RATINGS, x2=0), (0, 1)),
        (build_frame(a=SOURCES + 0.5, b=TARGETS + 0.5, c=CHANNELS), (0, 1)),
        (build_frame(a=SOURCES + 10**9, b=TARGETS + 10**9, c=CHANNELS), (0, 1)),
        (build_frame(id=ROWS + 1, parent_id=ROWS // 3, team=CHANNELS), (0, 1)),
        (build_frame(hub='x', leaf=ROWS), (0, 1)),
        (build_frame(a=ROWS, b=np.roll(ROWS, 1), c=CHANNELS), (0, 1)),
    ],
)
def test_endpoint_columns_are_inferred(read_frame, frame, expected):
    graph = read_frame(frame)
    actual = graph.ids[graph.edge_index].astype(str)
    for endpoints, column in zip(actual, expected):
        assert endpoints.tolist() == frame.iloc[:, column].astype(str).tolist()


@pytest.mark.parametrize(
    'frame, columns',
    [
        (build_frame(a=SOURCES, b=RATINGS, c=TARGETS), (1, 3)),
        (build_frame(a=SOURCES, b=CHANNELS, c=ITEMS), (1, 3)),
        (build_frame(a=SOURCES, type=ITEMS, c=RATINGS), (1, 2)),
        (build_frame(a=UUIDS, b=SOURCES, c=ITEMS), (2, 3)),
        (build_frame(a=ROWS, b=SOURCES, c=ITEMS), (2, 3)),
        (
            build_frame(a=ROWS[:40] + 2, b=ROWS[:40] // 2 + 1, c=ROWS[:40] % 9),
            (1, 2),
        ),
        (build_frame(a=SOURCES, b=DATES), (1, 2)),
        (build_frame(a=SOURCES, b=ROWS / 7 + 0.01), (1, 2)),
        (build_frame(source=SOURCES, src=SOURCES, target=TARGETS), (2, 3)),
    ],
)
def test_ambiguous_endpoints_require_the_options(read_frame, frame, columns):
    with pytest.raises(ValueError, match='--source and --target'):
        read_frame(frame)
    graph = read_frame(frame, source=columns[0], target=columns[1])
    assert graph.counts['columns']['target'] == frame.columns[columns[1] - 1]


def test_one_selected_endpoint_determines_the_other(read_frame):
    frame = build_frame(a=ROWS, b=CHANNELS, c=SOURCES, d=TARGETS)
    assert read_frame(frame, target='d').counts['columns']['source'] == 'c'


@pytest.mark.parametrize('names', ['user_id item_id', 'userId movieId'])
def test_different_node_types_are_two_id_spaces(
    read_frame, memberships, get_size, names
):
    frame = pd.DataFrame(memberships, columns=names.split())
    graph = read_frame(frame)
    assert get_size(graph) == (24, 36)
    assert graph.ids[graph.edge_index[:, 0]].tolist() == [
        f'{name}:1' for name in names.split()
    ]
    assert get_size(read_frame(frame, bipartite=False)) == (18, 33)


@pytest.mark.parametrize(
    'columns', [None, ['source', 'target'], ['ship_id', 'dock_id']]
)
def test_ambiguous_id_spaces_require_the_option(
    read_frame, memberships, get_size, columns
):
    frame = pd.DataFrame(memberships, columns=columns)
    with pytest.raises(ValueError, match='--bipartite .* --no-bipartite'):
        read_frame(frame)
    assert get_size(read_frame(frame, bipartite=True)) == (24, 36)


@pytest.mark.parametrize(
    'frame',
    [
        build_frame(buyer_id=SOURCES, seller_id=TARGETS),  # No self-loops.
        build_frame(buyer_id=ROWS[:30], seller_id=ROWS[:30] + 2),  # Ordered.
        build_frame(buyer_id=SOURCES**4, seller_id=SOURCES[::-1] ** 4),
        build_frame(buyer_id=UUIDS, seller_id=UUIDS[::-1]),
        build_frame(user_id=SOURCES, other_user_id=SOURCES[::-1] // 2),
        remove_header(build_frame(a=SOURCES, b=SOURCES[::-1])),
    ],
)
def test_evidence_of_one_id_space(read_frame, frame):
    assert len(read_frame(frame).ids) == len(set(frame.to_numpy().flat))


def test_disjoint_id_spaces_have_no_prefix(read_frame):
    graph = read_frame(build_frame(user=SOURCES, item=ITEMS), bipartite=True)
    assert set(graph.ids.astype(int)) == {*SOURCES, *ITEMS}


def test_bipartite_node_tables_and_known_ids(read_frame):
    users = build_frame(user_id=[1, 2], age=[30, 40])
    items = build_frame(item_id=[1], price=[5])
    edges = build_frame(user_id=[1, 2], item_id=[1, 1])
    graph = read_frame(edges, [users, items])
    assert graph.ids.tolist() == ['item_id:1', 'user_id:1', 'user_id:2']
    assert graph.table.fillna(0).to_numpy().tolist() == [
        [0, 5],
        [30, 0],
        [40, 0],
    ]
    new_edges = build_frame(user_id=[3], item_id=[1])
    new_graph = read_frame(new_edges, known=graph.ids)
    assert new_graph.ids.tolist() == ['user_id:3']
    assert new_graph.edge_index.tolist() == [[3], [0]]


@pytest.mark.parametrize(
    'token, prefix', [('NULL', ''), ('-', ''), (r'\N', 'u'), ('nan', 'u')]
)
def test_missing_value_endpoint_raises(read_frame, token, prefix):
    frame = build_frame(source=SOURCES, target=TARGETS).map(
        f'{prefix}{{}}'.format
    )
    frame.loc[::8, 'target'] = token
    with pytest.raises(ValueError, match='missing value .* 75 time'):
        read_frame(frame)
    assert len(read_frame(frame, exact_ids=True).ids) == 61


@pytest.mark.parametrize('number_format', ['{:.5E}', '{:.2E}', '{:g}'])
def test_rounded_ids_raise(read_frame, number_format):
    frame = 100_012_345_678 + 10**6 * build_frame(
        source=SOURCES, target=TARGETS
    )
    with pytest.raises(ValueError, match='scientific notation.*rounded'):
        read_frame(frame.map(number_format.format))


def test_exact_scientific_notation_is_accepted(tmp_path, write_file):
    np.savetxt(tmp_path / 'edges.txt', np.transpose([SOURCES, TARGETS]))
    assert len(read_graph(tmp_path / 'edges.txt').ids) == 60
    path = write_file('edges.txt', '1.5e+07 7\n1e+05 7\n')
    assert len(read_graph(path).ids) == 3
