import numpy as np
import pandas as pd
import pytest
import torch

from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.cluster import Hierarchy
from torch_geometric_s3gc.report import describe
from torch_geometric_s3gc.report.enrichment import EnrichedTerm
from torch_geometric_s3gc.report.naming import ClusterProfile, name_cluster
from torch_geometric_s3gc.report.parts import list_ancestors, select_parts
from torch_geometric_s3gc.tables.named_graph import NamedGraph


def make_profile(size=100, terms=None, members=(), numbers=(), lift=10):
    """``terms`` maps each word to the nodes that have it."""
    terms = [
        EnrichedTerm('text', 'word', word, len(rows) / size, 0, lift, set(rows))
        for word, rows in (terms or {}).items()
    ]
    members = [
        {'id': str(degree), 'name': name, 'degree': degree}
        for degree, name in enumerate(members)
    ]
    return ClusterProfile(size, terms, list(numbers), members)


def get_name(cluster, *parts, is_cohesive=False):
    name, _ = name_cluster(cluster, list(parts), is_cohesive)
    return name.format_text('Unnamed'), name.coverage


def test_terms_must_cover_most_of_a_cluster():
    terms = {'oak': range(40), 'acorn': range(35), 'elm': range(30, 60)}
    assert get_name(make_profile(terms=terms)) == (
        'oak, elm',
        pytest.approx(0.6),
    )
    assert get_name(make_profile(terms=terms, lift=2))[0] == 'oak, elm'
    cluster = make_profile(terms=terms, members=['Ann'], lift=2)
    assert get_name(cluster) == ('Around Ann', None)
    del terms['elm']
    assert get_name(make_profile(terms=terms)) == ('Unnamed', None)


def test_central_members_take_precedence_over_rare_terms():
    terms = {'Volkswagen': [0], 'Brasil': [1], 'Deputado': [2]}
    cluster = make_profile(terms=terms, members=['Ann', 'Bo', 'Cy', 'Di'])
    assert get_name(cluster) == ('Around Di · Cy · Bo', None)
    parts = make_profile(75, members=['Ed']), make_profile(3, members=['Flo'])
    assert get_name(cluster, *parts)[0] == 'Around Di · Cy · Bo'


@pytest.mark.parametrize(
    'size, is_cohesive, expected',
    [
        (100, True, ('Army / Navy', pytest.approx(0.7))),
        (200, False, ('Army / Navy / …', pytest.approx(0.35))),
        (
            2000,
            False,
            ('Many small groups: Army / Navy / …', pytest.approx(0.035)),
        ),
        (200, True, ('Around Ann', None)),
    ],
)
def test_cluster_is_named_after_its_parts(size, is_cohesive, expected):
    army = make_profile(40, {'Army': range(30)})
    navy = make_profile(30, members=['Navy'])
    cluster = make_profile(size, members=['Ann'])
    assert get_name(cluster, army, navy, is_cohesive=is_cohesive) == expected


def test_parts_do_not_repeat_their_cluster():
    cluster = make_profile(terms={'Python': range(90)})
    part = make_profile(20, {'python': range(20), 'Django': range(15)})
    assert name_cluster(cluster, [part], False)[1][0].items == ['Django']


@pytest.mark.parametrize(
    'share, expected', [(0.9, 'low age'), (0.3, 'Unnamed')]
)
def test_numbers_must_be_shifted_for_most_nodes(share, expected):
    number = {'column': 'age', 'kind': 'number', 'effect': -1, 'share': share}
    assert get_name(make_profile(numbers=[number]))[0] == expected


def test_parts_come_from_the_first_level_that_divides_a_cluster():
    leaf_labels = torch.arange(6).repeat_interleave(
        torch.tensor([30, 25, 20, 15, 5, 2])
    )
    ancestors = torch.tensor(
        [
            [0, 0, 0, 0, 0, 0],
            [0, 0, 1, 1, 0, 1],
            [0, 0, 1, 2, 3, 4],
            [0, 1, 2, 3, 4, 5],
        ]
    )
    hierarchy = Hierarchy(leaf_labels.int(), ancestors.int())
    parts = select_parts(hierarchy, 1)
    assert parts.table[
        ['parent', 'level', 'cluster', 'size']
    ].values.tolist() == [
        [0, 3, 0, 30],
        [0, 3, 1, 25],
        [0, 3, 4, 5],
        [1, 2, 1, 20],
        [1, 2, 2, 15],
    ]
    assert np.bincount(parts.labels).tolist() == [30, 25, 5, 20, 15, 2]
    assert select_parts(hierarchy, 3).table.empty
    assert list_ancestors(hierarchy, 2) == [
        [0, 0],
        [0, 1],
        [0, 1],
        [0, 0],
        [0, 1],
    ]


@pytest.mark.parametrize('seed', [0, 1])
def test_page_lists_the_parts_and_hubs_of_separate_components(seed):
    """Each of two components has two groups of 30 nodes, which are cliques
    without a random 30% of their edges, except those of a hub."""
    rng, groups = np.random.default_rng(seed), np.arange(120) // 30
    probability = np.where(groups[:, None] == groups, 0.7, 0.03)
    probability[::30] = groups[::30, None] == groups
    probability *= groups[:, None] // 2 == groups // 2
    edge_index = np.argwhere(np.triu(rng.random((120, 120)) < probability, 1)).T
    words = np.array(['<oak>', 'elm', 'cod', 'eel'])[groups]
    table = pd.DataFrame(
        {
            'kind': np.array(['tree', 'fish'])[groups // 2],
            'caption': [f'{word} {node}' for node, word in enumerate(words)],
        }
    )
    graph = NamedGraph(np.arange(120), edge_index, table=table)
    model = S3GCClustering(2, ignore=['caption'], random_state=seed).fit(graph)
    description = describe(model, graph, name_column='caption')
    trees = description.clusters.loc[model.labels_[0]]
    assert trees['name'] == 'tree' and trees.name_coverage == 1
    assert {member['name'] for member in trees.members[:2]} == {
        '<oak> 0',
        'elm 30',
    }
    assert {(part['name'], part['size']) for part in trees.parts} == {
        ('oak', 30),
        ('elm', 30),
    }
    for part in trees.parts:
        hub = int(part['members'][0]['id'])
        assert model.get_labels(part['level'])[hub] == part['cluster']
    page = description.to_html()
    assert page.count('<details class="parts"') == 2
    assert '&lt;oak&gt; 0' in page and '<oak>' not in page
    with pytest.raises(ValueError, match="no column 'title'"):
        describe(model, graph, name_column='title')
