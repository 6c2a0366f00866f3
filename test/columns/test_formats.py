import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from torch_geometric_s3gc.columns import ColumnEncoder, words

NAN = float('nan')


def parse_column(values):
    table = pd.DataFrame({'c': values})
    return ColumnEncoder.fit(table).parse(table)['c']


@pytest.mark.parametrize(
    'values, expected',
    [
        ([' 1.5 ', '-2', '+3e2', '.5'], [1.5, -2, 300, 0.5]),
        (['1,5', '-2', '1.234,5'], [1.5, -2, 1234.5]),
        (['1,234.5', '12,345,678', '7'], [1234.5, 12345678, 7]),
        (['1.234.567', '1.234', '7'], [1234567, 1234, 7]),
        (['1 234,5', '2\u202f000', '0,125'], [1234.5, 2000, 0.125]),
        (["1'234.5", '12,34,567', '−4'], [1234.5, 1234567, -4]),
        (['$1,200.50', '-$3', '($4.25)', '$-1'], [1200.5, -3, -4.25, -1]),
        (['12,50 €', 'EUR 3', '4€'], [12.5, 3, 4]),
        (['12%', '7.5 %', '30'], [12, 7.5, 30]),
        (['12%', '0.5', '0.25'], [0.12, 0.5, 0.25]),
        (['1,234', '5,678', '9,000'], [1234, 5678, 9000]),
        (['0.125', '1.234', '7'], [0.125, 1.234, 7]),
        (['1', 'NA', 'n/a', '-', '', 'inf', '2.5'], [1, *[NAN] * 5, 2.5]),
        ([Decimal('1.234'), 7, None, '2,5'], [1.234, 7, NAN, 2.5]),
        ([1.234, 567, np.inf], [1.234, 567, NAN]),
    ],
)
def test_parse_numbers(values, expected):
    np.testing.assert_allclose(parse_column(values), expected)


@pytest.mark.parametrize('separator', ',.')
def test_frequent_three_digit_groups_are_thousands(separator):
    amounts = np.random.default_rng(0).integers(100, 9000, 200)
    values = [f'{amount:,}'.replace(',', separator) for amount in amounts]
    assert parse_column(values).tolist() == amounts.tolist()


@pytest.mark.parametrize(
    'values, example',
    [
        (['1.234', '567', '2.500'], "'1.234'"),
        (['1,234', '567', '2,500'], "'1,234'"),
        (['1.5', '2,5', '3.5', '4,5'], "'1.5' and '2,5'"),
        (['01/02/2020', '03/01/2020', '02/03/2020'], "'01/02/2020'"),
        (['25/02/2020', '02/25/2020', '02/03/2020'], "'25/02/2020'"),
    ],
)
def test_ambiguity_error_names_column_value_and_option(values, example):
    with pytest.raises(ValueError, match=f"'c'.*{example}.*--ignore"):
        parse_column(values)
    table = pd.DataFrame({'c': values})
    assert ColumnEncoder.fit(table, ignore=['c']).uses == {'c': 'left out'}


def test_invalid_tokens_are_missing_and_reported():
    table = pd.DataFrame({'c': [*np.arange(40) / 4, 'no', 'ask Bob']})
    encoder = ColumnEncoder.fit(table.astype(str))
    assert encoder.notes == ["c: number (2 unparsable, such as 'ask bob')"]
    assert encoder.parse(table)['c'].isna().tolist() == [0] * 40 + [1, 1]


@pytest.mark.parametrize(
    'date_format',
    [
        '%Y-%m-%d',
        '%Y/%m/%d',
        '%d/%m/%Y',
        '%m/%d/%Y',
        '%m/%d/%y',
        '%d.%m.%Y',
        '%d.%m.%y',
        '%d-%b-%y',
        '%d %B %Y',
        '%b %d, %Y',
        '%A, %B %d, %Y',
        '%Y年%m月%d日',
        '%Y-%m-%dT%H:%M:%SZ',
        '%d/%m/%Y %H:%M',
        '%m/%d/%Y %I:%M %p',
        '%a, %d %b %Y %H:%M:%S GMT',
    ],
)
def test_parse_dates(date_format):
    times = pd.date_range('2019-01-03 14:30', periods=30, freq='307h')
    expected = times if ':' in date_format else times.normalize()
    actual = parse_column(
        [*(time.strftime(date_format) for time in times), 'n/a']
    )
    assert actual[:-1].tolist() == expected.tolist()
    assert pd.isna(actual.iloc[-1])


def test_times_are_converted_to_utc():
    values = [
        '2020-03-04T12:00+02:00',
        '2020-03-04 11:00',
        '4th of March 2020 13:00 +0100',
        pd.Timestamp('2020-03-04 22:00', tz='Asia/Tokyo'),
        datetime.datetime(2020, 3, 4, 14),
    ]
    expected = pd.date_range('2020-03-04 10:00', periods=5, freq='h')
    assert parse_column(values).tolist() == expected.tolist()


def test_ambiguous_order_with_correlated_results_is_accepted():
    years = list(range(1950, 2020, 3))
    actual = parse_column(
        [f'{1 + year % 5}/{1 + year % 12}/{year}' for year in years]
    )
    assert actual.dt.year.tolist() == years


def test_new_rows_use_the_fitted_formats():
    table = pd.DataFrame(
        {'n': ['1,5', '2,25'], 'd': ['25/01/2020', '02/03/2020']}
    )
    new_table = pd.DataFrame({'n': ['1.234'], 'd': ['03/04/2021']})
    actual = ColumnEncoder.fit(table).parse(new_table)
    assert actual.iloc[0].tolist() == [1234, pd.Timestamp(2021, 4, 3)]


@pytest.mark.parametrize(
    'text, expected',
    [
        ('Graph-based, GRAPH!', ['graph', 'based', 'graph']),
        ('Cafe\u0301 Straße', ['café', 'strasse']),
        ('Новый год', ['новый', 'год']),
        ('हिन्दी भाषा', ['हिन्दी', 'भाषा']),
        ('TV好声音', ['tv', '好声', '声音']),
    ],
)
def test_words_tokenizes_any_script(text, expected):
    assert words(text) == expected
