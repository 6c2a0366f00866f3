"""Named benchmark suites and published reference scores."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Suite:
    methods: list[str]
    graphs: list[str]
    time_budget: float
    threads: int = 1


SUITES = {
    'peers': Suite(
        methods=['ours', 'pyagc-s3gc', 'ms2cag', 'leiden', 'kmeans'],
        graphs=['cora', 'citeseer', 'pubmed', 'photo', 'wiki'],
        time_budget=600,
    ),
    # The real graphs with at least 50,000 nodes. igraph uses only one thread.
    'large': Suite(
        methods=[
            'ours',
            'ours-auto',
            'leiden',
            'networkit-louvain',
            'networkit-leiden',
        ],
        graphs=['arxiv', 'com_dblp', 'debian', 'fashion_mnist_knn'],
        time_budget=300,
        threads=2,
    ),
    'paper': Suite(
        methods=[
            'kmeans',
            'metis',
            'node2vec',
            'mincutpool',
            'dmon',
            'dgi',
            'grace',
            'bgrl',
            'mvgrl',
            'ours-paper',
            'ours',
        ],
        graphs=['cora', 'pubmed'],
        time_budget=300,
    ),
}

# NMI × 100 as published with S³GC (Devvrit et al., NeurIPS 2022).
PUBLISHED_NMI = {
    'pubmed': {
        'kmeans': 31.4,
        'metis': 29.7,
        'node2vec': 28.8,
        'mincutpool': 21.4,
        'dmon': 25.7,
        'dgi': 32.2,
        'grace': 30.8,
        'bgrl': 31.5,
        'mvgrl': 34.5,
        'ours-paper': 33.3,
    },
}

# The best NMI × 100 known for each graph, and its source. Published scores
# are tuned per graph, and come from the S³GC paper and PyAGC's benchmark.
# Measured scores are from untuned baselines; docs/benchmarks.md defines them.
BEST_KNOWN_NMI = {
    'cora': (59.4, 'NS4GC, published'),
    'citeseer': (44.1, 'S³GC, published'),
    'pubmed': (34.5, 'MVGRL, published'),
    'photo': (72.6, 'NS4GC, published'),
    'physics': (75.4, 'NS4GC, published'),
    'wiki': (49.7, 'MS2CAG, measured'),
    'blogcatalog': (52.5, 'MS2CAG, measured'),
    'facebook': (29.7, 'MS2CAG, measured'),
    'texas': (38.7, 'k-means, measured'),
    'wisconsin': (45.2, 'k-means, measured'),
    'lastfm': (64.1, 'Leiden, measured'),
    'email_eu_core': (56.0, 'Leiden, measured'),
    'football': (89.0, 'Leiden, measured'),
    'arxiv': (41.4, 'Leiden, measured'),
    'starmap_mpfc': (63.0, 'Smoothing, measured'),
    'dblp_bipartite': (49.9, 'Smoothing, measured'),
    'fb100_cornell': (53.2, 'Smoothing, measured'),
    'debian': (53.0, 'Smoothing, measured'),
    'fashion_mnist_knn': (61.3, 'Leiden, measured'),
    'openflights': (65.2, 'Leiden, measured'),
    'dlpfc_151510': (60.1, 'Smoothing, measured'),
    'arxiv_2023': (36.3, 'Smoothing, measured'),
    'cora_subelj': (47.4, 'Leiden, measured'),
}

# NMI × 100 of igraph's Leiden on modularity, with its own number of clusters.
LEIDEN_NMI = {
    'arxiv': 41.4,
    'arxiv_2023': 33.4,
    'blogcatalog': 23.0,
    'citeseer': 33.4,
    'cora': 46.4,
    'cora_subelj': 47.4,
    'dblp_bipartite': 23.6,
    'debian': 50.0,
    'dlpfc_151510': 37.5,
    'email_eu_core': 56.0,
    'facebook': 25.8,
    'fashion_mnist_knn': 61.3,
    'fb100_cornell': 41.3,
    'football': 89.0,
    'lastfm': 64.1,
    'openflights': 65.2,
    'photo': 66.5,
    'physics': 49.1,
    'pubmed': 20.7,
    'starmap_mpfc': 35.4,
    'texas': 6.8,
    'wiki': 37.8,
    'wisconsin': 8.5,
}

# These graphs were not used to tune any default.
HELD_OUT_GRAPHS = ['dlpfc_151510', 'arxiv_2023', 'openflights', 'texas']
