import bz2
import csv
import gzip
import io
import lzma
import os
import random
import subprocess
import sys
import threading
import zipfile

import pytest

from torch_geometric_s3gc.tables import read_graph
from torch_geometric_s3gc.tables.readers.files import MAX_LINE_BYTES, zstd

TRIANGLE = [('ann', 'bo'), ('bo', 'cy'), ('cy', 'ann')]
ROWS = 'ann,bo\nbo,cy\ncy,ann\n'
TEXTS = {
    'no header': ROWS,
    'header': 'source,target\n' + ROWS,
    'title': 'Who knows whom\n\nsource,target\n' + ROWS,
    'title of two words': 'My edges\nFrom,To\n' + ROWS,
    'comments': '# Nodes: 3\n# a,b\nann,bo\n# x,y\n#,z,z,z\nbo,cy\ncy,ann\n#\n',
    'header in a comment': '# source,target\n' + ROWS,
}


def compress_zip(data, names=('edges.csv',)):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, 'w', zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, data)
    return stream.getvalue()


@pytest.mark.parametrize('delimiter', [',', '\t', ';', ' '])
@pytest.mark.parametrize('variant', TEXTS)
def test_delimiters_headers_titles_and_comments(
    write_file, list_edges, variant, delimiter
):
    path = write_file('edges.txt', TEXTS[variant].replace(',', delimiter))
    assert list_edges(read_graph(path)) == TRIANGLE


@pytest.mark.parametrize(
    'text',
    [
        '\ufeffSOURCE;TARGET\r\nann;bo\r\nbo;cy\r\ncy;ann',
        'ann,bo\rbo,cy\r\ncy,ann\n',
        '  ann    bo  \n   bo\tcy\n\n   cy   ann\n',
        'source, target\nann, bo\nbo , "cy"\ncy, ann \n',
        'Export,,\n,,\nsource,target,\nann,bo,\n,,\nbo,cy,\ncy,ann,\n,,\n',
        'sep=;\n"source";"target"\n"ann";"bo"\n"bo";"cy"\n"cy";"ann"\n',
        ',who,whom\n0,ann,bo\n1,bo,cy\n2,cy,ann\n',
        'Target,id,Source\nbo,1,ann\ncy,2,bo\nann,3,cy\n',
        'source,target\nann,bo\nsource,target\nbo,cy\ncy,ann\n',
        'People,,\nEnds,,More\nfrom,to,x\nann,bo,\nbo,cy,\ncy,ann,\n',
        'node_1|node_2\nann|bo\nbo|cy\ncy|ann\n',
        '"from" "to"\n"1" "ann" "bo"\n"2" "bo" "cy"\n"3" "cy" "ann"\n',
        'from_account,to_account\n' + ROWS,
    ],
)
def test_dialect_variants(write_file, list_edges, text):
    assert list_edges(read_graph(write_file('edges.csv', text))) == TRIANGLE


@pytest.mark.parametrize('quote', ['"', ''])
def test_r_header_without_index_name(write_rows, named_clique_ring, quote):
    header = [f'{quote}{name}{quote}' for name in ('from', 'to', 'weight')]
    rows = [
        [*(f'{quote}{field}{quote}' for field in (number, *edge)), 3]
        for number, edge in enumerate(named_clique_ring.edges, 1)
    ]
    graph = read_graph(write_rows([header, *rows], ' '))
    assert sorted(graph.ids) == sorted(named_clique_ring)
    assert graph.edge_weight.tolist() == [3] * 48


@pytest.mark.parametrize(
    'compress',
    [gzip.compress, bz2.compress, lzma.compress, zstd.compress, compress_zip],
)
def test_compressed_files(write_file, list_edges, compress):
    data = compress(ROWS.encode() * 1000)
    assert list_edges(read_graph(write_file('edges', data))) == TRIANGLE * 1000
    with pytest.raises(ValueError, match='truncated or corrupt'):
        read_graph(write_file('edges', data[:-12]))


def test_file_name_is_not_a_glob_pattern(write_file, list_edges):
    write_file('e1.csv.gz', 'source,target\nx,y\n')
    assert list_edges(read_graph(write_file('e[1].csv.gz', ROWS))) == TRIANGLE


@pytest.mark.skipif(not hasattr(os, 'mkfifo'), reason='Requires named pipes')
def test_named_pipe(tmp_path, list_edges):
    os.mkfifo(path := tmp_path / 'pipe')
    threading.Thread(target=path.write_text, args=[ROWS], daemon=True).start()
    assert list_edges(read_graph(path)) == TRIANGLE


def test_ids_are_preserved(write_file, list_edges):
    edges = [
        ('NA', 'null'),
        ('007', '7'),
        ('Acme, Inc', '1234567890123456789'),
        ('1234567890123456788', '=1+1'),
        ('<script>', 'C#'),
        ('#tag', 'say "hi"'),
        ('%', 'Zoë'),
    ]
    stream = io.StringIO()
    csv.writer(stream).writerows([('source', 'target'), *edges])
    graph = read_graph(write_file('edges.csv', stream.getvalue()))
    assert list_edges(graph) == edges
    assert len(graph.ids) == 14


def test_dialect_detection_never_changes_the_edges(write_file, list_edges):
    rng, success_count = random.Random(0), 0
    ids = ['ann', 'bo', 'cy', 'NA', 'Di Lee', 'node1', 'node2', 'u', '7', '8']
    for _ in range(25):
        edges = [tuple(rng.sample(ids, 2)) for _ in range(rng.randint(3, 9))]
        stream = io.StringIO()
        csv.writer(stream, delimiter=rng.choice(',;\t ')).writerows(edges)
        try:
            graph = read_graph(write_file('edges.txt', stream.getvalue()))
        except ValueError as error:
            assert '--header' in str(error)
        else:
            assert list_edges(graph) == edges
            success_count += 1
    assert success_count >= 20


def test_options_or_nodes_resolve_an_ambiguous_header(write_file, list_edges):
    path = write_file('edges.csv', 'di,ed\n' + ROWS)
    with pytest.raises(ValueError, match="'di, ed'.*--header yes.*header='y"):
        read_graph(path)
    assert list_edges(read_graph(path, header='yes')) == TRIANGLE
    assert list_edges(read_graph(path, source='di', target='ed')) == TRIANGLE
    nodes = write_file('nodes.csv', 'id\nann\nbo\ncy\ndi\ned\n')
    for graph in read_graph(path, header=False), read_graph(path, nodes):
        assert list_edges(graph) == [('di', 'ed'), *TRIANGLE]


def test_size_line_is_not_an_edge(write_rows, clique_ring, get_size):
    rows = [(*edge, 0.5 + edge[0]) for edge in clique_ring.edges]
    path = write_rows([(18, 18, 48), *rows], ' ')
    with pytest.raises(ValueError, match='--header yes'):
        read_graph(path)
    graph = read_graph(path, header=True)
    assert get_size(graph) == (18, 48) and graph.edge_weight[0] == 0.5


@pytest.mark.parametrize(
    'text, edge_count',
    [
        ('#N/A,1\n1,2\n2,3\n', 3),
        ('left,right\n1,2\n2,3\n', 2),
        ('node1,node2\nnode3,node4\nnode4,node5\n', 3),
        ('#Nodes: 3\n1 2\n#3 4\n2 3\n', 2),
    ],
)
def test_id_pattern_identifies_the_header(write_file, text, edge_count):
    graph = read_graph(write_file('edges.txt', text), exact_ids=True)
    assert graph.counts['edges'] == edge_count


@pytest.mark.parametrize('encoding', ['cp1252', 'utf-16', 'utf-16-le'])
def test_other_encodings_require_the_option(write_file, encoding):
    data = 'source,target\r\nZoë,€\r\n'.encode(encoding)
    path = write_file('edges.csv', data)
    with pytest.raises(ValueError, match='--encoding'):
        read_graph(path)
    assert list(read_graph(path, encoding=encoding).ids) == ['Zoë', '€']


INVALID_CONTENT = {
    'is empty': '\n# Nothing\n',
    'no edges': 'source,target\n',
    "several files: 'a', 'b'": compress_zip(ROWS, 'ab'),
    "Line 5 .* 2 fields.*'a,b,c'$": f'source,target\n{ROWS}a,b,c\n',
    "Line 4 .* 2 fields.*'di'": f'{ROWS}di\n',
    "Line 1 .* 2 fields.*'1,2,3'": '1,2,3\n2,3\n3,4\n',
    'Line 1 .* 4 fields': 'source,target,weight\na,b,0,5\nb,c,1,5\n',
    'Line 4 .* quote': f'{ROWS}"di,ed\ned,fay\n',
    'unmatched quote': f'{ROWS}di,"ed\ned,fay"\n',
    'Row 4 .* empty endpoint': f'{ROWS}di,\n',
    'fewer than two id columns': '1\n2\n3\n',
    'two id columns': 'target,weight\nann,1\n',
    'Row 1 .* empty endpoint': ',2\n2,3\n',
    'line longer': ROWS + 'x' * MAX_LINE_BYTES + ',y\n',
}


@pytest.mark.parametrize('message', INVALID_CONTENT)
def test_invalid_file_raises_a_one_line_error(write_file, message):
    with pytest.raises(ValueError, match=message) as error:
        read_graph(write_file('edges.csv', INVALID_CONTENT[message]))
    assert 'edges.csv' in str(error.value) and '\n' not in str(error.value)


def test_invalid_arguments_raise(tmp_path, write_file):
    path = write_file('edges.csv', ROWS)
    with pytest.raises(ValueError, match='directory without Parquet files'):
        read_graph(tmp_path)
    with pytest.raises(FileNotFoundError, match='no file'):
        read_graph(tmp_path / '*.csv')
    with pytest.raises(ValueError, match="'edges' must be a path, .*'dict'"):
        read_graph({})
    with pytest.raises(ValueError, match="--source .source=.*'x'.*'column2'"):
        read_graph(path, source='x')
    with pytest.raises(ValueError, match='--header .* must be one of yes, no'):
        read_graph(path, header='maybe')
    with pytest.raises(ValueError, match='--format .* one of edgelist, '):
        read_graph(path, format='dot')


def test_import_defers_torch_and_the_parsers():
    code = """
import sys, torch_geometric_s3gc.tables
sys.exit(bool({'torch', 'duckdb', 'networkx'} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, '-c', code]).returncode == 0
