from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.report import describe


def test_describe_accepts_gpu_fitted_estimator(gpu, graph):
    model = S3GCClustering(2, device='cuda', steps=6, random_state=0).fit(graph)
    description = describe(model, graph)
    assert description.layout.labels.tolist() == model.labels_.tolist()
    for cluster, members in description.clusters.members.items():
        nodes = [int(member['id']) for member in members]
        assert model.labels_[nodes].tolist() == [cluster] * 5
