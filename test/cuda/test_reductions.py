"""The reductions' fallbacks for deterministic mode on a GPU."""

import pytest
import torch
from torch import nan
from torch.testing import assert_close

from torch_geometric_s3gc.utils.reductions import (
    compute_row_medians,
    sum_by_index,
)

pytestmark = pytest.mark.usefixtures('deterministic_mode')


@pytest.mark.parametrize(
    ('min_length', 'expected'), [(0, [2, 0, 5]), (4, [2, 0, 5, 0])]
)
def test_sum_by_index(min_length, expected, gpu):
    index = torch.tensor([2, 0, 2], dtype=torch.int32, device=gpu)
    value = torch.tensor([1.0, 2, 4], device=gpu)
    assert sum_by_index(index, value, min_length).tolist() == expected


def test_row_medians_are_lower_and_ignore_nan(gpu):
    rows = [[4, 1, 3, 2], [nan, 7, 9, 5], [nan, 8, nan, 6], [nan] * 4]
    medians = compute_row_medians(torch.tensor(rows, device=gpu))
    assert_close(medians.cpu(), torch.tensor([2, 7, 6, nan]), equal_nan=True)
