import pytest
import torch

from torch_geometric_s3gc.ops import cpu, reference


@pytest.mark.parametrize('backend', [cpu, reference])
@pytest.mark.parametrize('count', [1, 5])
def test_updates_give_the_overall_top_candidates(count, backend, thread_count):
    scores, rows = torch.randn(20, 150), torch.randperm(30)[:20]
    top_scores = torch.full((30, count), -torch.inf)
    top_candidates = torch.full((30, count), -1)
    for candidates in torch.randperm(150).split([3, 47, 100]):
        backend.update_top_candidates(
            scores[:, candidates], candidates, rows, top_scores, top_candidates
        )
    assert top_scores[rows].equal(scores.topk(count).values)
    assert top_candidates[rows].equal(scores.topk(count).indices)
    assert (top_candidates == -1).sum() == 10 * count
