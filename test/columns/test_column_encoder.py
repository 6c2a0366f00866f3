import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from sklearn.feature_extraction.text import TfidfTransformer

from benchmark.columns import DESIGNS, ColumnGenerator
from torch_geometric_s3gc.columns import ColumnEncoder, column_encoder
from torch_geometric_s3gc.data import planted_graph

ROW_COUNT = 500


def fit_transform(table, matrix=None, **options):
    return ColumnEncoder.fit(table, matrix, **options).transform(table, matrix)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope='module')
def mixed_table():
    """A table with every kind of block, a matrix, and their encoder."""
    generator = ColumnGenerator(np.arange(ROW_COUNT) % 4, 0)
    generated = (
        DESIGNS['customers'](generator)
        | generator.generate_embedding(0.5, 40)
        | generator.generate_ids()
    )
    columns = {name: column.values for name, column in generated.items()}
    columns |= {
        f'w{i}': generator.rng.poisson(0.2, ROW_COUNT) for i in range(20)
    }
    columns['tags'] = [
        list(generator.rng.choice(30, i % 4)) for i in range(ROW_COUNT)
    ]
    columns['vector'] = list(generator.rng.normal(size=(ROW_COUNT, 3)))
    table = pd.DataFrame(columns).mask(
        generator.rng.random((ROW_COUNT, len(columns))) < 0.05
    )
    matrix = scipy.sparse.csr_array(generator.rng.poisson(0.1, (ROW_COUNT, 30)))
    return table, matrix, ColumnEncoder.fit(table, matrix)


def test_rows_are_encoded_independently(mixed_table):
    table, matrix, encoder = mixed_table
    expected = encoder.transform(table, matrix)
    assert isinstance(expected, scipy.sparse.csr_array)
    assert expected.dtype == np.float32
    for rows in [], [7], [499, 3, 3]:
        actual = encoder.transform(table.iloc[rows], matrix[rows].toarray())
        np.testing.assert_array_equal(
            actual.toarray(), expected[rows].toarray()
        )
        assert len(encoder.parse(table.iloc[rows])) == len(rows)


def test_json_round_trip(mixed_table):
    table, matrix, encoder = mixed_table
    text = json.dumps(encoder.to_json(), allow_nan=False)
    loaded = ColumnEncoder.from_json(json.loads(text))
    assert (loaded.uses, loaded.notes) == (encoder.uses, encoder.notes)
    expected, actual = (
        instance.transform(table, matrix) for instance in (encoder, loaded)
    )
    assert (expected != actual).nnz == 0
    with pytest.raises(ValueError, match='version 4'):
        ColumnEncoder.from_json(encoder.to_json() | {'version': 4})
    with pytest.raises(ValueError, match='corrupt'):
        ColumnEncoder.from_json(
            encoder.to_json() | {'blocks': [{'type': 'os'}]}
        )


def test_stored_keys_extend_those_of_version_1():
    path = Path(__file__).parents[1] / 'compatibility/version_1/encoding.json'
    version_1 = json.loads(path.read_bytes())
    columns = [column | {'sentinels': []} for column in version_1['columns']]
    actual = ColumnEncoder.from_json(version_1).to_json()
    assert actual.pop('clears_empty_rows') is False
    for block in actual['blocks']:
        assert not block['source'].pop('zero_rows_are_empty', False)
    assert actual == version_1 | {'version': 3, 'columns': columns}


def test_fit_ignores_column_order_and_has_no_side_effects(mixed_table):
    table, matrix, encoder = mixed_table
    reversed_table = table.iloc[:, ::-1].copy()
    rng_state = torch.get_rng_state()
    x = fit_transform(reversed_table, matrix)
    assert (x != encoder.transform(table, matrix)).nnz == 0
    assert reversed_table.astype(str).equals(table.iloc[:, ::-1].astype(str))
    assert torch.equal(rng_state, torch.get_rng_state())


def test_incompatible_input_raises(mixed_table):
    table, matrix, encoder = mixed_table
    for new_table, new_matrix, message in [
        (table.drop(columns='age'), matrix, "no column 'age'"),
        (table.assign(age='old'), matrix, "'age' has 'old'.*not a number"),
        (table.assign(age='1,5'), matrix, "'age' has '1,5'"),
        (table.assign(joined='12/31/2020'), matrix, "'joined'.*not a date"),
        (table.assign(vector='[1, 2]'), matrix, 'list of 3 numbers'),
        (table, None, "'matrix' is required"),
        (table, matrix[:, :5], '5 columns.*fitted with 30'),
        (table, matrix[:5], '5 rows'),
    ]:
        with pytest.raises(ValueError, match=message):
            encoder.transform(new_table, new_matrix)


def test_transform_ignores_excluded_columns_and_name_case(mixed_table):
    table, matrix, encoder = mixed_table
    new_table = table.drop(columns='mail').rename(columns=str.upper)
    expected, actual = (
        encoder.transform(frame, matrix) for frame in (table, new_table)
    )
    assert (expected != actual).nnz == 0


def test_number_is_standardized_and_imputed():
    x = fit_transform(pd.DataFrame({'a': [1.5, 2.5, 3.5, None, 2.5]}))[:, 0]
    np.testing.assert_allclose(x, np.array([-1, 0, 1, 0, 0]) * 2.5**0.5, 1e-6)


def test_skew_and_outlier_handling_is_scale_invariant(rng):
    z = rng.normal(size=ROW_COUNT)
    with_outlier = np.where(np.arange(ROW_COUNT) == 0, 1e300, z)
    table = pd.DataFrame({'a': np.exp(2 * z), 'b': with_outlier})
    x = fit_transform(table)
    assert np.corrcoef(x[:, 0], z)[0, 1] > 0.98
    assert np.corrcoef(x[1:, 1], z[1:])[0, 1] > 0.999
    assert abs(x).max() < 6
    np.testing.assert_allclose(fit_transform(table * 1e-7), x, atol=1e-4)


def test_categories_are_normalized_and_unseen_levels_are_imputed():
    table = pd.DataFrame({'c': ['Red', ' red', 'RED ', 'blue', 'Blue', 'odd']})
    encoder = ColumnEncoder.fit(table)
    x = encoder.transform(pd.DataFrame({'c': ['rEd', 'blue', 'new', None]}))
    expected = [[1, 0], [0, 1], [0.6, 0.4], [0.6, 0.4]]
    np.testing.assert_allclose(x / x.max(), expected, 1e-6)
    assert encoder.parse(table)['c'].tolist()[:4] == ['red'] * 3 + ['blue']


@pytest.mark.parametrize('tokens', [('0', '1'), ('False', 'True')])
def test_boolean_columns_form_one_sparse_tfidf_block(rng, tokens):
    booleans = rng.random((ROW_COUNT, 60)) < rng.uniform(0.05, 0.2, 60)
    names = [f'w{i:02}' for i in range(60)]
    table = pd.DataFrame(np.array(tokens)[booleans.astype(int)], columns=names)
    encoder = ColumnEncoder.fit(table)
    assert len(encoder.notes) == 1
    x = encoder.transform(table).toarray()
    expected = TfidfTransformer().fit_transform(booleans).toarray()
    np.testing.assert_allclose(x / x.max(), expected / expected.max(), 1e-5)


def test_embedding_is_equal_as_matrix_columns_or_lists(rng):
    matrix = rng.normal(size=(ROW_COUNT, 40)).astype(np.float32)
    wide_table = pd.DataFrame(matrix, columns=[f'e{i:02}' for i in range(40)])
    expected = fit_transform(None, matrix)
    for table in wide_table, pd.DataFrame({'e': list(matrix)}):
        np.testing.assert_allclose(fit_transform(table), expected, atol=1e-5)
    # The total variance of 40 columns is far below 40.
    assert 3 < expected.var(0).sum() < 40**0.5


def test_matrix_accepts_nan_only_in_entire_rows(rng):
    matrix = rng.normal(5, 1, (ROW_COUNT, 3))
    matrix[0] = np.nan
    x = fit_transform(None, matrix)
    np.testing.assert_allclose(x[0], x[1:].mean(0), atol=1e-5)
    matrix[4, 2] = np.nan
    with pytest.raises(ValueError, match='row 4, column 2'):
        fit_transform(None, matrix)


def test_rows_without_any_value_are_zero_for_the_fit_to_impute(rng):
    matrix = rng.normal(5, 1, (100, 20))
    table = pd.DataFrame({'age': rng.normal(40, 9, 100)})
    matrix[:20], table[10:30] = 0, np.nan
    state = ColumnEncoder.fit(table, matrix).to_json()
    x = ColumnEncoder.from_json(state).transform(table, matrix)
    assert np.flatnonzero(~x.any(1)).tolist() == list(range(10, 20))
    # A row that has other values gets the mean of the empty block.
    np.testing.assert_allclose(x[0, 1:], x[20:, 1:].mean(0), atol=1e-5)


def test_rare_category_produces_no_outliers():
    table = pd.DataFrame({'c': ['a'] * (ROW_COUNT - 3) + ['b'] * 3})
    x = fit_transform(table)
    assert np.linalg.norm(x[0] - x[-1]) < 4


@pytest.mark.parametrize('row_count', [0, 1])
def test_too_few_rows_give_no_features(row_count):
    table = pd.DataFrame({'a': [1.5], 'b': ['x y'], 'c': [['t']]})[:row_count]
    assert fit_transform(table, np.ones((row_count, 2))) is None
    assert fit_transform(None) is None


@pytest.mark.parametrize('sample_size', [2**15, 1500])
def test_columns_correlated_across_edges_get_higher_weight(
    rng, sample_size, monkeypatch
):
    monkeypatch.setattr(column_encoder, 'MAX_SAMPLE_ROWS', sample_size)
    data = planted_graph(4000, 2, num_features=0, edge_signal=0.8, imbalance=1)
    noise = rng.normal(size=(4000, 2))
    table = pd.DataFrame(noise + np.outer(data.y, [3, 0]))
    x = fit_transform(table, edge_index=data.edge_index)
    assert x[:, 0].var() > 5 * x[:, 1].var()

    row, col = data.edge_index.numpy()
    unique_edges = np.stack([col, row])[
        :, rng.permutation(np.flatnonzero(row < col))
    ]
    np.testing.assert_array_equal(
        fit_transform(table, edge_index=unique_edges), x
    )
    x_random_edges = fit_transform(
        table, edge_index=rng.permutation(4000)[unique_edges]
    )
    np.testing.assert_allclose(x_random_edges.var(0), 1, atol=0.1)


def test_wide_table_memory_is_bounded_by_the_result_size(rng):
    # Most rows are empty, as for nodes that occur only in the edges.
    values = rng.integers(0, 3, (300, 600)).astype(np.float32)
    table = pd.DataFrame(values).reindex(range(20_000))
    tracemalloc.start()
    x = fit_transform(table)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert x.shape == (20_000, 600)
    assert peak_bytes < 3 * x.nbytes


@pytest.mark.parametrize('word_count', [8, 200])  # Dense, and sparse.
def test_decode_restores_the_columns(word_count):
    rng = np.random.default_rng(0)
    words = [rng.choice(word_count, 5, replace=False) for _ in range(400)]
    table = pd.DataFrame(
        {
            'age': rng.integers(60, size=400).astype(float),
            'price': rng.lognormal(3, 1.5, 400),
            'day': np.datetime64('2020-01-01') + rng.integers(900, size=400),
            'team': rng.choice(['red', 'dark blue'], 400),
            'tags': [[f'w{word}' for word in row] for row in words],
        }
    ).reindex(range(401))
    encoder = ColumnEncoder.fit(pd.concat([table, table]))
    decoded, matrix = encoder.decode(encoder.transform(table))
    assert matrix is None and decoded.iloc[-1].isna().all()
    decoded, table = decoded[:-1], table[:-1]
    for name in 'age', 'day', 'team':
        assert decoded[name].tolist() == table[name].tolist()
    assert np.allclose(decoded.price, table.price, rtol=1e-4, atol=1e-4)
    assert list(map(set, decoded.tags)) == list(map(set, table.tags))
