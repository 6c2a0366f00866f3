import pytest

from torch_geometric_s3gc.cli import main


@pytest.fixture
def run_s3gc(tmp_path, monkeypatch, capsys):
    """Runs a command line in an empty directory, and returns its stderr."""
    monkeypatch.chdir(tmp_path)

    def run_command(argv, status=0):
        actual_status = main(argv.split() if isinstance(argv, str) else argv)
        stdout, stderr = capsys.readouterr()
        assert (actual_status, stdout) == (status, ''), stderr
        return stderr

    return run_command


@pytest.fixture
def write_cliques(tmp_path):
    """Writes three cliques of 12 nodes as ``edges.csv`` and ``nodes.csv``, and
    returns the clique index of each id."""

    def write_files(ids=()):
        ids = [*ids, *(f'n{i}' for i in range(len(ids), 36))]
        labels = {node: i % 3 for i, node in enumerate(ids)}
        quoted = {node: '"' + node.replace('"', '""') + '"' for node in ids}
        lines = [
            f'{quoted[source]},{quoted[target]}\n'
            for i, source in enumerate(ids)
            for target in ids[:i]
            if labels[source] == labels[target]
        ]
        (tmp_path / 'edges.csv').write_text(
            'source,target\n' + ''.join(lines), encoding='utf-8'
        )
        cities = 'Oslo', 'Lima', '<script>alert(1)</script>'
        lines = [
            f'{quoted[node]},{cities[label]},c{label}\n'
            for node, label in labels.items()
        ]
        (tmp_path / 'nodes.csv').write_text(
            'id,city,clique\n' + ''.join(lines), encoding='utf-8'
        )
        return labels

    return write_files
