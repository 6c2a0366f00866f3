"""Kills ``cluster --overwrite``, ``prepare`` and ``save`` at random points.

Usage: ``python test/cli/kill_script.py EMPTY_DIRECTORY KILL_COUNT``, with
``OMP_NUM_THREADS=1`` and the repository in ``PYTHONPATH``. Each run is a fork
of this process. It is killed either after a random delay or before a random
file operation, since the renames take a very small fraction of the time.
"""

import contextlib
import io
import itertools
import json
import os
import random
import shutil
import signal
import sys
import threading
import time
import traceback
from collections import Counter
from pathlib import Path

import networkx as nx

from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.cli import main
from torch_geometric_s3gc.store import Store

FILE_EVENTS = {'os.mkdir', 'os.remove', 'os.rename', 'os.rmdir'}
USER_FILES = ('result/notes', 'result/model/notes', 'saved/notes', 'notes')


def run_command(command_line):
    with contextlib.redirect_stderr(io.StringIO()):
        return main(command_line.split())


def read_output(directory):
    """Returns the bytes of each output file, without the fit's duration."""
    contents = {}
    for path in Path(directory).rglob('*'):
        name = path.relative_to(directory).as_posix()
        if name == 'summary.json':
            contents[name] = json.loads(path.read_bytes()) | {'seconds': None}
        elif path.is_file() and name[0] != '.' and path.name != 'notes':
            contents[name] = path.read_bytes()
    return contents


def read_user_files():
    return [
        (path.read_bytes(), path.stat().st_ino, path.stat().st_mtime_ns)
        for path in map(Path, (*USER_FILES, 'edges.txt'))
    ]


def run_in_fork(function, delay=None, event_index=None):
    """Returns the number of file operations, or None if it was killed."""
    if (pid := os.fork()) == 0:
        event_numbers = itertools.count()

        def kill_self():
            os.kill(os.getpid(), signal.SIGKILL)

        def count_event(event, _):
            if event in FILE_EVENTS and next(event_numbers) == event_index:
                kill_self()

        sys.addaudithook(count_event)
        if delay is not None:
            threading.Timer(delay, kill_self).start()
        try:
            assert not function()
            os._exit(min(next(event_numbers), 254))
        except BaseException:
            traceback.print_exc()
            os._exit(255)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert status == -signal.SIGKILL or 0 < status < 255, status
    return status if status > 0 else None


class ClusterScenario:
    directory = 'result'

    def run(self, n_clusters):
        return run_command(
            f'cluster edges.txt -k {n_clusters} --out result --overwrite'
        )

    def open_output(self):
        assert run_command('cluster edges.txt --out result') == 1


class SaveScenario:
    directory = 'saved'

    def __init__(self):
        graph = nx.read_edgelist('edges.txt')
        self.models = {
            k: S3GCClustering(k, random_state=k).fit(graph) for k in (2, 3)
        }

    def run(self, n_clusters):
        self.models[n_clusters].save('saved', overwrite=True)

    def open_output(self):
        S3GCClustering.load('saved')


class PrepareScenario:
    directory = 'store'

    def run(self, _):
        return run_command('prepare edges.txt --out store')

    def open_output(self):
        if Path('store').exists():
            Store('store').graph()


def reset_store():
    """A store is never replaced, so each run of ``prepare`` needs none."""
    shutil.rmtree('store', ignore_errors=True)


def check_scenario(scenario, kill_count, rng):
    """Returns how often a kill left the previous output and the new one."""
    user_files, expected = read_user_files(), {}
    for n_clusters in (2, 3):
        reset_store()
        assert not scenario.run(n_clusters)
        expected[n_clusters] = read_output(scenario.directory)
    reset_store()
    start_time = time.monotonic()
    event_count = run_in_fork(lambda: scenario.run(3))
    duration = time.monotonic() - start_time

    outcomes = Counter()
    while outcomes.total() < kill_count:
        reset_store()
        previous = read_output(scenario.directory)
        n_clusters = 3 if previous == expected[2] else 2
        trigger = (
            {'delay': rng.uniform(0, duration)}
            if outcomes.total() % 2
            else {'event_index': rng.randrange(event_count)}
        )
        status = run_in_fork(lambda k=n_clusters: scenario.run(k), **trigger)
        if rng.random() < 0.5:  # These are documented as safe to delete.
            for path in Path().glob('*/.partial-*/'):
                shutil.rmtree(path)
        scenario.open_output()
        actual = read_output(scenario.directory)
        assert actual in (previous, expected[n_clusters]), trigger
        assert read_user_files() == user_files, trigger
        if status is None:
            outcomes['previous' if actual == previous else 'new'] += 1

    reset_store()
    assert not scenario.run(2)
    assert read_output(scenario.directory) == expected[2]
    assert list(Path().rglob('.*')) == []
    return dict(outcomes)


if __name__ == '__main__':
    os.chdir(sys.argv[1])
    nx.write_edgelist(nx.caveman_graph(3, 12), 'edges.txt', data=False)
    assert run_command('cluster edges.txt --out result') == 0
    Path('saved').mkdir()
    for name in USER_FILES:
        Path(name).write_text('user data')
    scenarios = ClusterScenario(), SaveScenario(), PrepareScenario()
    for index, scenario in enumerate(scenarios):
        kill_count = len(range(index, int(sys.argv[2]), len(scenarios)))
        outcomes = check_scenario(scenario, kill_count, random.Random(index))
        print(scenario.directory, outcomes, flush=True)
