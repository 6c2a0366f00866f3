import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from torch_geometric_s3gc.columns import ColumnEncoder

ROW_COUNT = 400
rng = np.random.default_rng(0)
POSTAL_CODES = rng.choice(rng.integers(10000, 99999, 12), ROW_COUNT)
WORDS = [f'term{i}' for i in range(60)]
CASES = [
    ('weight', rng.normal(70, 9, ROW_COUNT), 'number'),
    ('age', rng.integers(18, 90, ROW_COUNT), 'number'),
    ('year', rng.integers(1990, 2020, ROW_COUNT), 'number'),
    ('salary', rng.integers(20000, 99000, ROW_COUNT), 'number'),
    ('band', rng.choice([30000, 45000, 60000, 90000], ROW_COUNT), 'number'),
    ('revenue', rng.lognormal(18, 2, ROW_COUNT).astype(np.int64), 'number'),
    ('created', rng.integers(1.4e9, 1.7e9, ROW_COUNT), 'number'),
    ('paid', rng.integers(0, 9, ROW_COUNT), 'number'),
    ('active', rng.random(ROW_COUNT) < 0.5, 'category'),
    ('country', rng.choice(['NA', 'DE', 'FR'], ROW_COUNT), 'category'),
    (
        'city',
        rng.choice(['New York', 'San Jose', 'Rome'], ROW_COUNT),
        'category',
    ),
    ('rooms', rng.choice(['1', '2', '3', '4+'], ROW_COUNT), 'category'),
    (
        'version',
        rng.choice(['1.2.10', '1.3.11', '2.1.12'], ROW_COUNT),
        'category',
    ),
    ('area', POSTAL_CODES, 'category'),
    ('ZipCode', rng.integers(1000, 1050, ROW_COUNT), 'category'),
    ('store_id', rng.integers(1, 9, ROW_COUNT), 'category'),
    (
        'office',
        [f'{code:04}' for code in rng.integers(90, 120, ROW_COUNT)],
        'category',
    ),
    (
        'uk',
        [f'AB{code} 2CD' for code in rng.integers(0, 70, ROW_COUNT)],
        'category',
    ),
    ('bio', [' '.join(rng.choice(WORDS, 5)) for _ in range(ROW_COUNT)], 'text'),
    (
        'tags',
        [';'.join(rng.choice(WORDS, 3)) for _ in range(ROW_COUNT)],
        'text',
    ),
    (
        'zh',
        [''.join(rng.choice(list('中国好声音乐'), 6)) for _ in POSTAL_CODES],
        'text',
    ),
    ('log', [f'a{i % 9} b{i % 7} c{i % 11}' for i in range(ROW_COUNT)], 'text'),
    (
        'bag',
        [list(rng.choice(50, 1 + i % 4)) for i in range(ROW_COUNT)],
        'tokens',
    ),
    ('top', [rng.permutation(50)[:3] for _ in range(ROW_COUNT)], 'tokens'),
    ('vec', list(rng.normal(size=(ROW_COUNT, 4))), 'vector'),
    ('row', np.arange(ROW_COUNT), 'left out'),
    ('kept', rng.permutation(3 * ROW_COUNT)[:ROW_COUNT] + 5000, 'left out'),
    ('page', rng.integers(10**10, 10**15, ROW_COUNT), 'left out'),
    ('card', rng.integers(10**7, 10**8, ROW_COUNT), 'left out'),
    ('mail', [f'ann.lee{i}@example.org' for i in range(ROW_COUNT)], 'left out'),
    ('ref', [f'SN-{i:05}' for i in range(ROW_COUNT)], 'left out'),
    ('call', [f'+1 555 01{i:03} 77' for i in range(ROW_COUNT)], 'left out'),
    ('same', ['Yes', ' yes'] * (ROW_COUNT // 2), 'left out'),
    ('one', ['1', '1.0'] * (ROW_COUNT // 2), 'left out'),
    ('none', [None] * ROW_COUNT, 'left out'),
    ('blank', ['', 'n/a'] * (ROW_COUNT // 2), 'left out'),
]


def format_as_text(value):
    is_list = isinstance(value, list | np.ndarray)
    return str(np.asarray(value).tolist() if is_list else value)


def to_dense(x):
    return x.toarray() if scipy.sparse.issparse(x) else x


@pytest.mark.parametrize(
    'name, values, use', CASES, ids=[case[0] for case in CASES]
)
def test_typed_and_text_columns_have_equal_encodings(name, values, use):
    typed = pd.DataFrame({name: values})
    text = typed.map(format_as_text, na_action='ignore')
    # The appended empty rows represent nodes that occur only in the edges.
    tables = [table.reindex(range(ROW_COUNT + 20)) for table in (typed, text)]
    encoders = [ColumnEncoder.fit(table) for table in tables]
    assert [encoder.uses for encoder in encoders] == [{name: use}] * 2
    expected, actual = (
        encoder.transform(table) for encoder, table in zip(encoders, tables)
    )
    if use == 'left out':
        assert expected is None and actual is None
    else:
        assert np.isfinite(to_dense(expected)).all()
        np.testing.assert_array_equal(to_dense(expected), to_dense(actual))


@pytest.mark.parametrize(
    'name, dtype',
    [
        ('age', 'Int64'),
        ('age', 'uint8'),
        ('age', 'category'),
        ('age', 'Sparse[int]'),
        ('age', 'float16'),
        ('weight', 'Float64'),
        ('active', 'boolean'),
        ('city', 'category'),
        ('city', 'string'),
    ],
)
def test_encoding_is_independent_of_dtype(name, dtype):
    values = next(case[1] for case in CASES if case[0] == name)
    original = pd.DataFrame({name: values})
    tables = [
        table.reindex(range(ROW_COUNT + 5))
        for table in (original, original.astype(dtype))
    ]
    expected, actual = (
        ColumnEncoder.fit(table).transform(table) for table in tables
    )
    np.testing.assert_array_equal(expected, actual)


def test_notes_state_the_reasons():
    table = pd.DataFrame({name: values for name, values, _ in CASES})
    table = table[['mail', 'revenue', 'area', 'same', 'none', 'age']]
    assert ColumnEncoder.fit(table, ignore=['AGE']).notes == [
        'revenue: number (skewed, so on a log scale)',
        'area: category (codes, not magnitudes; 12 levels)',
        'mail: left out (looks like an id)',
        'same: left out (constant)',
        'none: left out (empty)',
        'age: left out (ignored)',
    ]


def test_selected_id_columns_are_used():
    table = pd.DataFrame({name: values for name, values, _ in CASES})
    uses = ColumnEncoder.fit(table, columns=['Row', 'city']).uses
    used = {name: use for name, use in uses.items() if use != 'left out'}
    assert used == {'row': 'number', 'city': 'category'}


@pytest.mark.parametrize('option', ['columns', 'ignore'])
def test_unknown_name_error_lists_similar_names(option):
    table = pd.DataFrame({'income': [1.5, 2], 'age': [3, 4]})
    with pytest.raises(ValueError, match="'incme'; did you mean 'income'"):
        ColumnEncoder.fit(table, **{option: ['incme']})


def test_duplicate_and_non_string_names():
    table = pd.DataFrame(np.eye(4), columns=['a', 'a', 7, 'A'])
    encoder = ColumnEncoder.fit(table, ignore=[7, 'A'])
    assert list(encoder.parse(table)) == ['a', 'a (2)']
    assert encoder.transform(table).argmax(0).tolist() == [0, 1]
