import numpy as np
import pytest

MIN_NMI = {
    'cora': 57,
    'citeseer': 42.5,
    'pubmed': 32,
    'photo': 70,
    'physics': 60,
    'wiki': 50,
    'blogcatalog': 72,
    'lastfm': 60,
    'email_eu_core': 71,
    'football': 90,
    'wisconsin': 35,
    'starmap_mpfc': 60,
    'dblp_bipartite': 49,
}


@pytest.mark.parametrize('name', MIN_NMI)
def test_default_quality(real_graph, compute_nmi, name):
    data = real_graph(name)
    assert (
        np.mean([compute_nmi(data, seed=seed) for seed in range(3)])
        >= MIN_NMI[name]
    )


def test_paper_preset_on_cora(real_graph, compute_nmi):
    assert compute_nmi(real_graph('cora'), preset='paper') >= 54
