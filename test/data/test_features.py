import numpy as np
import pytest
import scipy.sparse
import torch
from torch.testing import assert_close

from torch_geometric_s3gc.data.csr import Csr
from torch_geometric_s3gc.data.features import read_features


def generate_representations(x):
    array = x.numpy()
    yield from (x, x.double(), x.half(), x.bfloat16(), x.t().contiguous().t())
    yield x.clone().requires_grad_()
    yield from (x.to_sparse_coo(), x.to_sparse_csr(), x.to_sparse_csc())
    yield from (array.tolist(), array.astype('>f8'), array.astype(object))
    yield from (np.asfortranarray(array), array[::-1].copy()[::-1])
    yield np.broadcast_to(array, array.shape)  # Read-only.
    yield from (scipy.sparse.csc_matrix(array), scipy.sparse.lil_array(array))


@pytest.mark.filterwarnings('error:.*not writable')
@pytest.mark.parametrize(
    ('density', 'expected_type'), [(0.1, Csr), (0.9, torch.Tensor)]
)
def test_result_is_independent_of_the_representation(density, expected_type):
    x = torch.randint(1, 9, (20, 7)).float() * (torch.rand(20, 7) < density)
    for representation in (
        *generate_representations(x),
        x.long(),
        x.numpy().astype(np.uint16),
    ):
        out = read_features(representation)
        assert type(out) is expected_type
        assert_close(out.to_dense(), x, rtol=0, atol=0)
        assert not out.to_dense().requires_grad


@pytest.mark.parametrize('invert', [False, True])
def test_layout_depends_on_exact_density(invert, device):
    x = (torch.arange(2400, device=device) % 10 == 0) ^ invert
    out = read_features(x[:, None])
    assert isinstance(out, Csr) != invert
    assert torch.equal(out.to_dense(), x[:, None].float())


def test_sparse_duplicates_are_summed_and_zeros_dropped():
    index, value = ([1, 1, 0], [2, 2, 0]), [1.0, 2, 0]
    matrix = scipy.sparse.coo_array((value, index), (4, 4))
    tensor = torch.sparse_coo_tensor(
        index, value, (4, 4), check_invariants=True
    )
    for x in (matrix, tensor):
        out = read_features(x)
        assert (out.col.tolist(), out.value.tolist()) == ([2], [3])
    assert matrix.nnz == tensor._nnz() == 3


@pytest.mark.parametrize('fill', [0.0, 1.0])
@pytest.mark.parametrize(
    ('value', 'text'), [(np.nan, 'NaN'), (np.inf, 'inf'), (-np.inf, '-inf')]
)
def test_error_names_the_non_finite_entry(value, text, fill):
    x = torch.full((5, 4), fill)
    x[3, 2] = value
    for representation in generate_representations(x):
        with pytest.raises(ValueError, match=f'is {text} at row 3, column 2'):
            read_features(representation)


def test_values_within_float32_range_are_accepted():
    x = torch.full((2, 2), 3e38)
    assert torch.equal(read_features(x), x)
    with pytest.raises(ValueError, match='finite in float32'):
        read_features(2 * x.double())


@pytest.mark.parametrize(
    ('x', 'message'),
    [
        ([1.0, 2.0], r'must be a matrix.*\(2,\)'),
        (torch.ones(2, 2, 2).to_sparse(), 'must be a matrix'),
        ([['a']], 'must be numeric'),
        ([[1j]], 'Complex'),
    ],
)
def test_invalid_features_raise(x, message):
    with pytest.raises(ValueError, match=message):
        read_features(x)
