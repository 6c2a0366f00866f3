import itertools
import json
import os
import shutil
from pathlib import Path

import pytest

from torch_geometric_s3gc.io.output import Output, OutputFormat, recover_output

FORMAT = OutputFormat(
    description='example',
    file_names=('nested/a', 'b', 'c', 'manifest.json'),
    format_name='example',
    list_files=lambda _, manifest: [*manifest['files'], 'manifest.json'],
)


def build_contents(text, names):
    manifest = {'format': 'example', 'files': names}
    return dict.fromkeys(names, text) | {'manifest.json': json.dumps(manifest)}


OLD_FILES = build_contents('old', ['nested/a', 'b'])
NEW_FILES = build_contents('new', ['nested/a', 'c'])


def read_files(directory):
    return {
        path.relative_to(directory).as_posix(): path.read_text()
        for path in directory.rglob('*')
        if path.is_file()
    }


def write_files(directory, contents):
    for name, text in contents.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


def write_output(directory, contents, overwrite=True, **options):
    output = Output(directory, FORMAT, overwrite, **options)
    with output.write() as temporary_directory:
        write_files(temporary_directory, contents)


def record_intermediate_states(directory, snapshot_directory, monkeypatch):
    """Replaces the output, and returns a copy of ``directory`` from before
    each rename and deletion, which is the state after a SIGKILL there."""
    snapshots = []

    def wrap_with_snapshot(function):
        def copy_and_call(*args, **kwargs):
            snapshot = snapshot_directory / str(len(snapshots))
            snapshots.append(shutil.copytree(directory, snapshot))
            return function(*args, **kwargs)

        return copy_and_call

    with monkeypatch.context() as patch:
        for name in ('rename', 'replace', 'unlink', 'rmdir'):
            patch.setattr(os, name, wrap_with_snapshot(getattr(os, name)))
        write_output(directory, NEW_FILES)
    return snapshots


def test_only_the_earlier_output_is_replaced(tmp_path):
    user_files = {'notes': 'user', 'nested/notes': 'user'}
    write_files(tmp_path, OLD_FILES | user_files)
    with pytest.raises(FileExistsError, match='pass overwrite=True'):
        write_output(tmp_path, NEW_FILES, overwrite=False)
    assert read_files(tmp_path) == OLD_FILES | user_files
    write_output(tmp_path, NEW_FILES)
    assert read_files(tmp_path) == NEW_FILES | user_files


@pytest.mark.parametrize(
    'contents',
    [
        {'b': 'user'},
        {'nested/notes': 'user'},
        OLD_FILES | {'c': 'user'},
        OLD_FILES | {'manifest.json': '{"format": "other", "files": ["b"]}'},
        OLD_FILES | {'manifest.json': '[]'},
        OLD_FILES | {'manifest.json': 'not JSON'},
        {'manifest.json': OLD_FILES['manifest.json'], 'b/notes': 'user'},
    ],
)
def test_unrelated_file_with_a_reserved_name_raises(contents, tmp_path):
    write_files(tmp_path, contents)
    with pytest.raises(FileExistsError, match='not part of an earlier example'):
        write_output(tmp_path, NEW_FILES)
    assert read_files(tmp_path) == contents


def test_files_behind_a_symbolic_link_are_not_replaced(tmp_path):
    write_files(tmp_path / 'out', OLD_FILES)
    (tmp_path / 'out/nested').rename(tmp_path / 'archive')
    (tmp_path / 'out/nested').symlink_to(tmp_path / 'archive')
    with pytest.raises(FileExistsError, match='nested'):
        write_output(tmp_path / 'out', NEW_FILES)
    assert read_files(tmp_path / 'archive') == {'a': 'old'}


def test_input_is_not_replaced(tmp_path):
    write_files(tmp_path, OLD_FILES)
    (tmp_path / 'alias').symlink_to('b')
    with pytest.raises(FileExistsError, match="alias' is an input"):
        write_output(tmp_path, NEW_FILES, input_paths=(tmp_path / 'alias',))


def test_exception_leaves_no_files(tmp_path):
    output = Output(tmp_path / 'out', FORMAT)
    with pytest.raises(KeyError), output.write() as temporary_directory:
        write_files(temporary_directory, NEW_FILES)
        raise KeyError
    assert os.listdir(tmp_path) == []


def test_concurrently_written_output_is_preserved(tmp_path):
    output = Output(tmp_path / 'out', FORMAT)
    with pytest.raises(FileExistsError), output.write() as temporary_directory:
        write_files(temporary_directory, NEW_FILES)
        write_files(tmp_path / 'out', OLD_FILES)
    assert read_files(tmp_path / 'out') == OLD_FILES


def test_file_as_parent_raises(tmp_path):
    write_files(tmp_path, {'file': 'user'})
    with pytest.raises(NotADirectoryError):
        write_output(tmp_path / 'file/out', NEW_FILES)
    assert read_files(tmp_path) == {'file': 'user'}


def test_every_intermediate_state_recovers(tmp_path, monkeypatch):
    write_files(tmp_path / 'out', OLD_FILES)
    outcomes = []
    for snapshot in record_intermediate_states(
        tmp_path / 'out', tmp_path / 'snapshots', monkeypatch
    ):
        for path in snapshot.glob('.partial-*/'):  # Documented as safe.
            shutil.rmtree(path)
        recover_output(snapshot)
        contents = read_files(snapshot)
        outcomes.append({k: v for k, v in contents.items() if k[0] != '.'})
    assert [state for state, _ in itertools.groupby(outcomes)] == [
        OLD_FILES,
        NEW_FILES,
    ]


def test_recovery_preserves_a_file_created_after_the_kill(
    tmp_path, monkeypatch
):
    write_files(tmp_path / 'out', OLD_FILES)
    snapshots = record_intermediate_states(
        tmp_path / 'out', tmp_path / 'snapshots', monkeypatch
    )
    snapshot = next(p for p in snapshots if not (p / 'manifest.json').exists())
    write_files(snapshot, {'nested/a': 'user'})
    with pytest.raises(FileExistsError, match='modified after'):
        recover_output(snapshot)
    (snapshot / 'nested/a').rename(snapshot / 'moved')
    recover_output(snapshot)
    assert (
        read_files(snapshot).items() >= (NEW_FILES | {'moved': 'user'}).items()
    )


@pytest.mark.parametrize('interrupted_call', range(3))
def test_interrupted_replacement_is_completed(
    tmp_path, interrupted_call, monkeypatch
):
    write_files(tmp_path, OLD_FILES)
    rename, call_numbers = Path.rename, itertools.count()

    def interrupt_rename(source, target):
        if next(call_numbers) == interrupted_call:
            raise KeyboardInterrupt
        return rename(source, target)

    monkeypatch.setattr(Path, 'rename', interrupt_rename)
    with pytest.raises(KeyboardInterrupt):
        write_output(tmp_path, NEW_FILES)
    assert read_files(tmp_path) == NEW_FILES


def test_journal_cannot_reference_files_outside_the_directory(tmp_path):
    outside = tmp_path / 'outside'
    outside.write_text('user')
    signature = [outside.stat().st_size, outside.stat().st_mtime_ns]
    journal = {
        'old_files': {'../outside': signature, str(outside): signature},
        'new_files': ['../inside'],
    }
    contents = {'.pending-s3gc/.journal.json': json.dumps(journal)}
    write_files(tmp_path / 'out', contents | {'inside': 'user'})
    recover_output(tmp_path / 'out')
    assert read_files(tmp_path) == {'outside': 'user', 'out/inside': 'user'}
