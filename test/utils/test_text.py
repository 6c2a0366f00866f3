import pytest

from torch_geometric_s3gc.utils.text import (
    deduplicate_names,
    find_column_name,
    format_names,
    match_column_name,
    quote_value,
)


def test_quoted_values_are_escaped_and_truncated():
    assert quote_value('a\nb') == r"'a\nb'"
    assert quote_value('x' * 61) == f"'{'x' * 57}...'"
    assert format_names(range(10)).endswith("'6', '7' and 2 more")


def test_duplicate_names_get_a_counter():
    labels = ['a', 'a (2)', 'a', 1, 'a', '1']
    expected = ['a', 'a (2)', 'a (3)', '1', 'a (4)', '1 (2)']
    assert deduplicate_names(labels) == expected


def test_exact_match_precedes_case_insensitive_match():
    names = ['Age', 'AGE', 'Team ']
    assert match_column_name('AGE', names) == 'AGE'
    assert match_column_name('team', names) == 'Team '
    assert match_column_name('age', names) is None


@pytest.mark.parametrize(
    'name, message',
    [('taem', "did you mean 'team'"), ('zz', "its columns: 'age', 'team'")],
)
def test_unknown_column_raises(name, message):
    with pytest.raises(ValueError, match=f"no column '{name}'; {message}"):
        find_column_name(name, ['age', 'team'])
