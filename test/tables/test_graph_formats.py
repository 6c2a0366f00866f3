"""Formats and objects that declare their nodes and endpoints."""

import json
import pickle

import igraph
import networkx as nx
import pandas as pd
import pytest

from torch_geometric_s3gc.tables import read_graph

NODES = '<node id="a"/><node id="b"/><node id="c"/>'
EDGE = '<edge source="a" target="b"/>'


def build_graphml(body, keys=''):
    namespace = 'http://graphml.graphdrawing.org/xmlns'
    return f'<graphml xmlns="{namespace}">{keys}<graph>{body}</graph></graphml>'


@pytest.mark.parametrize(
    'name', [None, 'g.graphml', 'g.gml', 'g.gml.gz', 'g.gexf.bz2']
)
def test_attributes_and_parallel_edges(tmp_path, list_edges, name):
    source = nx.MultiGraph()
    source.add_nodes_from([('Zoë', {'age': 3, 'club': 'x'}), ('solo', {})])
    source.add_edges_from([('Zoë', 'bo', {'weight': 2.5}), ('Zoë', 'bo')])
    if name is not None:
        getattr(nx, f'write_{name.split(".")[1]}')(source, tmp_path / name)
        source = tmp_path / name
    graph = read_graph(source, label='club')
    assert graph.ids.tolist() == ['Zoë', 'bo', 'solo']
    assert list_edges(graph) == [('Zoë', 'bo', 2.5), ('Zoë', 'bo', 1)]
    assert graph.table.fillna(0).to_dict('list') == {'age': [3, 0, 0]}
    assert graph.y.tolist() == [0, -1, -1]


def test_networkx_ids_are_joined_with_a_node_table():
    nodes = pd.DataFrame({'id': [(0, 1)], 'age': [4]})
    graph = read_graph(nx.grid_2d_graph(1, 2), nodes)
    assert graph.ids.tolist() == [(0, 0), (0, 1)]
    assert graph.table['age'].fillna(0).tolist() == [0, 4]
    assert graph.counts['unknown_ids'] == 1
    with pytest.raises(ValueError, match='equal as strings'):
        read_graph(nx.Graph([(7, '7')]))


def test_igraph_object(list_edges):
    source = igraph.Graph(3, [(0, 1), (1, 0)], edge_attrs={'weight': [2, None]})
    assert list_edges(read_graph(source)) == [(0, 1, 2), (0, 1, 1)]
    source.vs['name'], source.vs['age'] = ['c', 'b', 'a'], [1, 2, 3]
    graph = read_graph(source, keep_order=True)
    assert graph.ids.tolist() == ['c', 'b', 'a']
    assert graph.table.to_dict('list') == {'age': [1, 2, 3]}


@pytest.mark.parametrize('suffix', ['gml', 'graphml'])
def test_id_option_and_small_weights(tmp_path, write_file, list_edges, suffix):
    source = igraph.Graph([(0, 1), (1, 2)], edge_attrs={'weight': [1e-5, 3e20]})
    source.vs['name'] = ['ann', 'bo', '1e-05']
    source.vs['age'] = [float('nan'), 3, float('inf')]
    source.vs['team'] = ['x', 'x', 'y']
    source.write(str(path := tmp_path / f'g.{suffix}'))
    graph = read_graph(path, id='name')
    assert list_edges(graph) == [
        ('ann', 'bo', pytest.approx(1e-5)),
        ('bo', '1e-05', pytest.approx(3e20)),
    ]
    assert sorted(graph.table) == ['age', 'team']
    edges = write_file('edges.csv', 'source,target\nann,bo\n')
    assert len(read_graph(edges, path, id='name').ids) == 3
    with pytest.raises(ValueError, match="--id nmae .* attributes: .*'name'"):
        read_graph(path, id='nmae')
    with pytest.raises(ValueError, match="'team' .* duplicate values"):
        read_graph(path, id='team')


GRAPHS = {
    'GraphML without a namespace': (
        f'<graphml><graph>{NODES}{EDGE}</graph></graphml>',
        'abc',
        [('a', 'b')],
    ),
    'nested GraphML': (
        build_graphml(
            f'<node id="g"><graph>{NODES}{EDGE}</graph></node>'
            '<edge source="c" target="b" directed="true"/>'
        ),
        'abcg',
        [('a', 'b'), ('c', 'b')],
    ),
    'two GraphML graphs': (
        build_graphml(
            f'{NODES}{EDGE}</graph><graph><node id="x"/><node id="y"/>'
            '<edge source="x" target="y"/>'
        ),
        'abcxy',
        [('a', 'b'), ('x', 'y')],
    ),
    'GraphML default for all elements': (
        build_graphml(
            f'{NODES}{EDGE}'
            '<edge source="b" target="c"><data key="w">2</data></edge>',
            '<key id="w" for="all" attr.name="weight" attr.type="Double">'
            '<default>0.5</default></key>',
        ),
        'abc',
        [('a', 'b', 0.5), ('b', 'c', 2)],
    ),
    'undeclared GraphML key and equal edge ids': (
        build_graphml(
            NODES + '<edge id="e" source="a" target="b">'
            '<data key="weight">2</data></edge>' * 2
        ),
        'abc',
        [('a', 'b', 2)] * 2,
    ),
    'GEXF with mixed directions': (
        '<gexf xmlns="http://gexf.net/1.2"><graph>'
        f'<nodes>{NODES}</nodes><edges>{EDGE}<edge source="c" target="b" '
        'type="directed" weight="2" start="1"/></edges></graph></gexf>',
        'abc',
        [('a', 'b', 1), ('c', 'b', 2)],
    ),
    'GML on one line with a repeated edge': (
        'Creator "graph [" graph [ node [ id 1 ] node [ id 2 ]'
        + ' edge [ source 1 target 2 ]' * 2
        + ' ]',
        '12',
        [('1', '2')] * 2,
    ),
    'Pajek with several sections': (
        '% Comment\n*Network x\n*Vertices 4\n1 "a" 0.1 0.2 0.5\n2 b\n3 "c"\n'
        '4 "d" ic Red\n*Arcs :1 "likes"\n1 2 2\n*Edges\n2 3\n*Edgeslist\n'
        '3 1 2\n*Partition p\n*Vertices 4\n1\n1\n2\n2\n',
        'abcd',
        [('a', 'b', 2), ('b', 'c', 1), ('c', 'a', 1), ('c', 'b', 1)],
    ),
    'Pajek with equal labels': (
        '*Vertices 3\n1 "a"\n2 "a"\n*Edges\n1 2\n',
        '123',
        [('1', '2')],
    ),
    'two-mode Pajek matrix': (
        '*Vertices 3 1\n*Matrix\n0 0.5\n',
        '123',
        [('1', '3', 0.5)],
    ),
    'D3 JSON with node indices': (
        json.dumps(
            {
                'nodes': [{'name': 'c'}, {'name': 'b'}, {'name': 'a'}],
                'links': [{'source': 2, 'target': 1, 'value': 3}],
            }
        ),
        'abc',
        [('a', 'b', 3)],
    ),
    'JSON Lines': (
        '{"from": "a", "to": "b"}\n{"from": "b", "to": "c"}\n',
        'abc',
        [('a', 'b'), ('b', 'c')],
    ),
    'Matrix Market pattern': (
        '%MatrixMarket matrix coordinate pattern symmetric\n4 4 2\n2 1\n3 2\n',
        '1234',
        [('1', '2'), ('2', '3')],
    ),
    'rectangular Matrix Market': (
        '%%MatrixMarket matrix coordinate real general\n1 2 1\n1 1 0.5\n',
        ['column:1', 'column:2', 'row:1'],
        [('row:1', 'column:1', 0.5)],
    ),
    'weighted KONECT': (
        '% sym posweighted\n% 2 3 3\n1 2 3 999\n2 3 1 999\n',
        '123',
        [('1', '2', 3), ('2', '3', 1)],
    ),
    'bipartite KONECT': (
        '% bip unweighted\n1 1 1 5\n2 1 1 6\n',
        ['source:1', 'source:2', 'target:1'],
        [('source:1', 'target:1'), ('source:2', 'target:1')],
    ),
    'NetworkX edge list': (
        "a b {'weight': np.float64(2.5), 'note': 'x y'}\nb C# {}\n",
        ['C#', 'a', 'b'],
        [('a', 'b', 2.5), ('b', 'C#', 1)],
    ),
    'adjacency list': (
        'a b c d\nb c\nc\nd c b\ne\n',
        'abcde',
        [(edge[0], edge[1]) for edge in ('ab', 'ac', 'ad', 'bc', 'db', 'dc')],
    ),
    'Neo4j export': (
        '_id,_labels,_start,_end,_type\n0,:A,,,\n1,:A,,,\n2,:B,,,\n,,0,1,T\n',
        '012',
        [('0', '1')],
    ),
    'Cytoscape edge table': (
        'SUID,interaction,name,weight\n7,pp,a (x) (pp) b,2\n8,pd,b (pd) c,1\n',
        ['a (x)', 'b', 'c'],
        [('a (x)', 'b', 2), ('b', 'c', 1)],
    ),
}


@pytest.mark.parametrize('case', GRAPHS)
def test_format_is_detected_from_content(write_file, list_edges, case):
    text, expected_ids, expected_edges = GRAPHS[case]
    graph = read_graph(write_file('graph.txt', text))
    assert graph.ids.tolist() == list(expected_ids)
    assert sorted(list_edges(graph)) == expected_edges


@pytest.mark.parametrize(
    'text', ['a pd b c\nd pp b\ne\n', 'a\tpd\tb\tc\nd\tp p\tb\ne\n']
)
def test_sif(write_file, list_edges, text):
    for name, options in ('g.sif', {}), ('g.txt', {'format': 'sif'}):
        graph = read_graph(write_file(name, text), **options)
        assert graph.ids.tolist() == list('abcde')
        assert list_edges(graph) == [('a', 'b'), ('a', 'c'), ('d', 'b')]


@pytest.mark.parametrize('text', ['a b c\nd e\nf g\n', 'a: b, c\nd: e\nf: g\n'])
def test_ambiguous_adjacency_list_names_the_option(write_file, get_size, text):
    path = write_file('g.txt', text)
    with pytest.raises(ValueError, match='--format adjlist'):
        read_graph(path)
    assert get_size(read_graph(path, format='adjlist')) == (7, 4)


def test_format_option_overrides_the_suffix(write_file, list_edges):
    path = write_file('g.sif', 'source,target\na,b\n')
    for name in 'csv', 'edgelist':
        assert list_edges(read_graph(path, format=name)) == [('a', 'b')]


INVALID_FILES = {
    'as GraphML: no element': ('g.graphml', '<graphml><graph>'),
    'hyperedges': ('g.graphml', build_graphml('<hyperedge/>')),
    'several of its graphs': (
        'g',
        build_graphml(f'{NODES}</graph><graph>' * 2),
    ),
    'as GML: it is nested': ('g.gml', 'graph [' + ' a [' * 5000),
    'outside 1 to 2': ('g.net', '*Vertices 2\n*Edges\n1 3\n'),
    'more than one network': ('g.paj', '*Vertices 2\n*Vertices 2\n'),
    'as SIF.*two fields': ('g.sif', 'a b\n'),
    "as node-link JSON.*'edges'": ('g.json', '{"a": ["b"]}'),
    "'c' is not the id": (
        'g.json',
        '{"nodes": ["a"], "edges": [{"source": "a", "target": "c"}]}',
    ),
    'as Matrix Market': (
        'g.mtx',
        '%%MatrixMarket matrix coordinate real general\n2 2 2\n1 2 1\n',
    ),
    'entry -1.0 in row': (
        'g.mtx',
        '%%MatrixMarket matrix coordinate real general\n2 2 1\n1 2 -1\n',
    ),
    'Graphviz': ('g.txt', 'digraph G {\na -> b\n}\n'),
    'Python tuples': ('g.txt', '(0, 1)\n(1, 2)\n'),
    'GDF': ('g.txt', 'nodedef>name VARCHAR\na\n'),
    'DIMACS': ('g.txt', 'c Comment\np edge 2 1\ne 1 2\n'),
    'UCINET': ('g.txt', 'DL n=2\nformat = edgelist1\n'),
    'LGL': ('g.lgl', '# a\nb 1\n'),
    'XML other': ('g.xml', '<?xml version="1.0"?>\n<graph label="x"/>'),
    'Git LFS': ('g.csv', 'version https://git-lfs.github.com/spec/v1\n'),
    'a pickle': ('g.csv', pickle.dumps([(0, 1)])),
    r'\.xls\)': ('g.xls', b'\xd0\xcf\x11\xe0' + bytes(600)),
}


@pytest.mark.parametrize('message', INVALID_FILES)
def test_invalid_or_unsupported_file_raises(write_file, message):
    with pytest.raises(ValueError, match=message):
        read_graph(write_file(*INVALID_FILES[message]))


def test_yed_labels_and_positions(write_file):
    node = (
        '<node id="{0}"><data key="d0"><y:ShapeNode><y:Geometry x="{1}" y="2"/>'
        '<y:NodeLabel>{2}</y:NodeLabel></y:ShapeNode></data></node>'
    )
    path = write_file(
        'yed.graphml',
        '<graphml xmlns:y="http://www.yworks.com/xml/graphml">'
        '<key id="d0" for="node" yfiles.type="nodegraphics"/><graph>'
        f'{node.format("a", 1, "Ann")}{node.format("b", 5, "Bo")}'
        '<edge source="b" target="a"/></graph></graphml>',
    )
    expected = {'x': ['1', '5'], 'y': ['2', '2'], 'label': ['Ann', 'Bo']}
    assert read_graph(path).table.to_dict('list') == expected


def test_dynamic_gexf_attribute_has_its_last_value(write_file):
    path = write_file(
        'dynamic.gexf',
        '<gexf><graph mode="dynamic" timeformat="double">'
        '<attributes class="node" mode="dynamic">'
        '<attribute id="0" title="age" type="integer"/></attributes><nodes>'
        '<node id="a"><attvalues><attvalue for="0" value="1" end="2"/>'
        '<attvalue for="0" value="7" start="2"/></attvalues></node></nodes>'
        '<edges><edge source="a" target="b"/></edges></graph></gexf>',
    )
    graph = read_graph(path)
    assert graph.ids.tolist() == ['a', 'b'] and graph.table.age[0] == 7


def test_pajek_weight_is_optional_and_may_have_a_decimal_comma(write_file):
    text = '*Vertices 3\n*Edges\n1 2 2,5\n2 3 c Blue\n1 3 4 l "a b"\n'
    graph = read_graph(write_file('graph.net', text))
    assert graph.edge_weight.tolist() == [2.5, 1, 4]


def test_networkx_edge_list_with_trailing_spaces_keeps_weights(write_file):
    text = (
        "a b {'weight': 2.5} \nb c {'weight': 1e-3, 'tag': 'x y'}\t\nc a {} \n"
    )
    graph = read_graph(write_file('graph.txt', text))
    assert graph.edge_weight.tolist() == pytest.approx([2.5, 1e-3, 1])
