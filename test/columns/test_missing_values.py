import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import normalized_mutual_info_score

from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.columns import ColumnEncoder
from torch_geometric_s3gc.data import planted_graph

ROW_COUNT = 400
rng = np.random.default_rng(0)
IS_MISSING = np.arange(ROW_COUNT) % 33 == 0
COLUMNS = {
    'gaussian': rng.normal(130, 20, ROW_COUNT).round(2),
    'signed': rng.normal(0, 10, ROW_COUNT).round(2),
    'age': rng.integers(18, 90, ROW_COUNT),
    'income': rng.lognormal(10, 1, ROW_COUNT).round(2),
    'rating': rng.integers(1, 6, ROW_COUNT),
    'binary': rng.integers(0, 2, ROW_COUNT),
}


def encode_column(values):
    table = pd.DataFrame({'c': values})
    return ColumnEncoder.fit(table).transform(table)


@pytest.mark.parametrize('dtype', [float, np.float32, str])
@pytest.mark.parametrize(
    ('name', 'sentinel'),
    [
        ('gaussian', -999),
        ('gaussian', 99999),
        ('gaussian', -1),
        ('signed', -999.9),
        ('signed', -32768),
        ('signed', 9.96921e36),
        ('age', 999),
        ('age', -9),
        ('income', -9999),
        ('rating', 98),
        ('binary', -99),
    ],
)
def test_sentinel_is_encoded_as_missing(name, sentinel, dtype):
    actual, expected = (
        encode_column(np.where(IS_MISSING, value, COLUMNS[name]).astype(dtype))
        for value in (float(sentinel), np.nan)
    )
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(
    'values',
    [
        [*range(18, 91), 99, 99],
        [*range(-2000, 2000, 7), -999, 999],
        [-1, 0, 1, 2],
        [-1, 1],
        [19, 29, 49, 999],
        [1.5, 2.5, 3.5, 5000],
        [0, 0, 0, 100, 101, 102],
        [0, 999],
    ],
)
def test_valid_values_are_not_sentinels(values):
    table = pd.DataFrame({'c': values * 3})
    assert ColumnEncoder.fit(table).parse(table)['c'].tolist() == values * 3


def test_sentinels_are_reported_saved_and_applied_to_new_rows():
    ages = np.where(IS_MISSING, -999, COLUMNS['age'])
    ages[1] = 9999
    encoder = ColumnEncoder.fit(pd.DataFrame({'age': ages}))
    assert encoder.notes == [
        'age: number (14 sentinel values treated as missing, such as -999)'
    ]
    loaded = ColumnEncoder.from_json(json.loads(json.dumps(encoder.to_json())))
    parsed = loaded.parse(pd.DataFrame({'age': [-999, 40, 9999]}))
    assert parsed['age'].isna().tolist() == [True, False, True]


def test_version_1_encoding_has_no_sentinels():
    table = pd.DataFrame({'age': np.where(IS_MISSING, -999, COLUMNS['age'])})
    state = ColumnEncoder.fit(table).to_json() | {'version': 1}
    del state['columns'][0]['sentinels']
    assert ColumnEncoder.from_json(state).parse(table)['age'].min() == -999


def test_sentinels_do_not_change_the_clusters():
    data = planted_graph(1500, 4, num_features=0, edge_signal=0.45, imbalance=1)
    y, generator = data.y.numpy(), np.random.default_rng(0)
    table = pd.DataFrame(
        {
            'a': generator.normal(100 + 20 * y, 8),
            'b': generator.normal(100 + 30 * (y % 2), 8),
        }
    )
    table.loc[generator.random(1500) < 0.03, 'a'] = -999
    model = S3GCClustering(4, random_state=0)
    actual = model.fit_predict(table, edge_index=data.edge_index)
    without_sentinels = table.mask(table == -999)
    expected = model.fit_predict(without_sentinels, edge_index=data.edge_index)
    assert np.array_equal(actual, expected)
    assert normalized_mutual_info_score(y, actual) > 0.8


DATES = np.datetime64('2018-01-01') + rng.integers(0, 2000, ROW_COUNT)
INT64_MAX = np.iinfo(np.int64).max


@pytest.mark.parametrize(
    ('value', 'dtype'),
    [
        (np.datetime64(INT64_MAX, 'us'), 'datetime64[us]'),
        (np.datetime64(-INT64_MAX, 'us'), 'datetime64[us]'),
        (np.datetime64(INT64_MAX, 'ns'), 'datetime64[ns]'),
        (np.datetime64(-INT64_MAX, 'ns'), 'datetime64[ns]'),
        (np.datetime64(2**31 - 1, 'D'), 'datetime64[s]'),
        (np.datetime64('9999-12-31'), 'datetime64[s]'),
        (np.datetime64('9999-12-31'), object),
        (np.datetime64('0001-01-01'), object),
        ('1900-01-01', str),
        ('infinity', str),
    ],
)
def test_infinite_or_sentinel_date_is_encoded_as_missing(value, dtype):
    dates = DATES.astype(dtype)
    dates[IS_MISSING] = value
    expected = np.where(IS_MISSING, np.datetime64('NaT', 'D'), DATES)
    np.testing.assert_array_equal(encode_column(dates), encode_column(expected))


@pytest.mark.parametrize('as_text', [False, True])
@pytest.mark.parametrize('null', [None, np.nan, pd.NA])
def test_float_list_with_null_is_a_vector_with_a_missing_value(null, as_text):
    expected = np.random.default_rng(0).normal(size=(ROW_COUNT, 3))
    lists = expected.tolist()
    lists[0][1], lists[1], lists[2] = null, None, [null] * 3
    expected[0, 1] = expected[1:3] = np.nan
    column = pd.Series(lists).map(str, 'ignore') if as_text else lists
    table = pd.DataFrame({'c': column})
    encoder = ColumnEncoder.fit(table)
    assert encoder.uses == {'c': 'vector'}
    np.testing.assert_array_equal(encoder.parse(table)['c'][0], expected[0])
    x = encoder.transform(table)
    assert np.isfinite(x).all()
    assert x[0, 1] == x[1, 1] == x[2, 1] and x[0, 0] != x[1, 0]


@pytest.mark.parametrize('tokens', [['a', 'b', 'c'], [4, 7, 9]])
def test_null_in_token_list_is_skipped(tokens):
    table = pd.DataFrame({'c': [tokens, [tokens[0], None, None], tokens[::-1]]})
    encoder = ColumnEncoder.fit(table)
    assert encoder.uses == {'c': 'tokens'}
    assert encoder.parse(table)['c'][1] == [str(tokens[0])]
