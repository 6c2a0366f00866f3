from .raw_layouts import write_cora


def test_example_recovers_planted_clusters(graph, run_example, tmp_path):
    write_cora(graph, tmp_path)
    flags = '--channels', 64, '--epochs', 80
    scores = run_example('deep_graph_infomax.py', *flags)['scores']
    assert scores['cluster_embeddings'] > max(0.8, scores['kmeans'])
    assert scores["with 'auto'"] > 0.8
