from benchmark import reading


def test_both_readers_return_the_same_edges(tmp_path):
    path = tmp_path / 'edges.csv'
    reading.write_edges(path, 50, 200)
    lines = sorted(path.read_text().splitlines()[1:])
    for reader in reading.read_with_s3gc, reading.read_with_duckdb:
        ids, edge_index = reader(path)
        assert sorted(map(','.join, ids[edge_index].T)) == lines


def test_command_prints_the_ratio(capsys):
    reading.main(['--size', '0.0001'])
    output = capsys.readouterr().out
    assert '1,000 edges' in output and output.count('×') == 2
    assert '% to reading and fitting' in output
