import torch

from torch_geometric_s3gc.cluster import ClusterAssigner

ASSIGNER = ClusterAssigner(
    torch.tensor([[1.0, 0], [0, 1], [-1, 0]]), torch.tensor([0.0, 1, 0])
)
ROWS = torch.tensor([[3.0, 0], [-1, 4]])


def test_predict_top2():
    assert ASSIGNER.decision_function(ROWS).tolist() == [[3, 1, -3], [-1, 5, 1]]
    labels, second_labels, score, margin = ASSIGNER.predict_top2(ROWS)
    assert (labels.tolist(), second_labels.tolist()) == ([0, 1], [1, 2])
    assert (score.tolist(), margin.tolist()) == ([3, 5], [2, 4])


def test_single_cluster_has_no_second_label():
    prediction = ASSIGNER.select_clusters(torch.tensor([2])).predict_top2(ROWS)
    assert prediction.labels.tolist() == [0, 0]
    assert prediction.second_labels.tolist() == [-1, -1]


def test_shift_input():
    offset = torch.tensor([5.0, -2])
    actual = ASSIGNER.shift_input(offset).decision_function(ROWS + offset)
    assert torch.equal(actual, ASSIGNER.decision_function(ROWS))
