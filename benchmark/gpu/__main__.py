"""Runs the CUDA and Triton tests, then times and profiles fits and kernels.

It needs no download and no compiled extension. Tasks run in order of priority,
the results file is rewritten after each, and any measurement that exceeds the
time budget is marked there.
"""

import argparse
import contextlib
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path

import torch

from ..arguments import (
    add_size_argument,
    create_parser,
    make_positive_parser,
    parse_output_path,
)
from ..measure import describe_machine, spawn_worker
from ..results import FAILED, TIME_BUDGET_EXCEEDED
from ..trials import log_progress
from .results_file import ResultsFile
from .tasks import RUNS, SPECS, Task, list_tasks
from .timing import Row

ROOT = Path(__file__).parents[2]
# In separate processes, since a failed kernel invalidates the CUDA context.
MARKERS = ['cuda and not triton', 'triton']
# These have no GPU tests, and import packages that the machine may lack.
CPU_ONLY_TESTS = ['benchmark', 'cli', 'report', 'store', 'tables']
MAX_BUDGET_FRACTION = 0.3  # For one set of tests, or one task.
SHUTDOWN_SECONDS = 5


def main(argv: list[str] | None = None) -> int:
    args = _parse_arguments(argv)
    deadline = time.monotonic() + args.budget
    timeout = MAX_BUDGET_FRACTION * args.budget
    device_name = 'No GPU'
    if args.device.type == 'cuda':
        device_name = torch.cuda.get_device_name(args.device)
    results = ResultsFile(args.out, f'{device_name}, {describe_machine()}')

    has_passed = True
    for markers in args.tests:
        seconds = min(timeout, deadline - time.monotonic())
        status, report = _run_tests(markers, seconds)
        results.add_test_report(markers, status, report)
        has_passed &= status == 0
    specs = {name: SPECS[name].scale_nodes(args.size) for name in args.graphs}
    tasks = list_tasks(specs, args.runs, args.device)
    for task, rows in run_tasks(tasks, deadline, timeout):
        log_progress(f'Finished: {task.name}, {task.section}')
        if isinstance(rows, str):
            has_passed &= not rows.startswith(FAILED)
            rows = [{'Status': rows}]
        results.add_rows(task.section, task.name, rows)
    print(args.out.read_text(encoding='utf-8'))
    return 0 if has_passed else 1


def run_tasks(
    tasks: list[Task], deadline: float, timeout: float
) -> Iterator[tuple[Task, list[Row] | str]]:
    """Yields each task's rows, or the reason that there are none.

    Tasks run in a worker process, which is replaced if a task fails or takes
    more than ``timeout`` seconds.
    """
    tasks, threads = list(tasks), torch.get_num_threads()
    while tasks and time.monotonic() < deadline:
        with spawn_worker(_run_worker, tasks, threads=threads) as (_, receiver):
            while tasks:
                seconds = min(timeout, deadline - time.monotonic())
                outcome = _receive_outcome(receiver, seconds)
                yield tasks.pop(0), outcome
                if isinstance(outcome, str):
                    break
    yield from ((task, TIME_BUDGET_EXCEEDED) for task in tasks)


def _receive_outcome(receiver: Connection, timeout: float) -> list[Row] | str:
    try:
        is_ready = receiver.poll(max(timeout, 0))
        return receiver.recv() if is_ready else TIME_BUDGET_EXCEEDED
    except EOFError:
        return f'{FAILED}: the worker process exited'


def _run_worker(sender: Connection, tasks: list[Task]) -> None:
    """Stops at the first error, which may have invalidated the CUDA context."""
    try:
        for task in tasks:
            sender.send(task.function())
    except Exception as error:
        log_progress(traceback.format_exc())
        sender.send(f'{FAILED}: {error!r:.150}')


def _run_tests(markers: str, timeout: float) -> tuple[int, str]:
    """Returns pytest's exit status and report. After ``timeout`` seconds,
    pytest is interrupted and reports the tests that have run."""
    command = [sys.executable, '-m', 'pytest', '-q', '-m', markers]
    command += ['--tb=short', '--disable-warnings']
    command += ['--continue-on-collection-errors']
    command += [f'--ignore=test/{directory}' for directory in CPU_ONLY_TESTS]
    log_progress(f'Testing: {markers}')
    with tempfile.TemporaryFile('w+', errors='replace') as log:
        process = subprocess.Popen(command, cwd=ROOT, stdout=log, stderr=log)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(timeout)
        process.send_signal(signal.SIGINT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(SHUTDOWN_SECONDS)
        process.kill()
        status = process.wait()
        log.seek(0)
        return status, log.read()


def _parse_arguments(argv: list[str] | None) -> argparse.Namespace:
    parser = create_parser('gpu', __doc__)
    parser.add_argument(
        '--out',
        type=parse_output_path,
        default='gpu-results.md',
        help='the results file',
    )
    parser.add_argument(
        '--budget',
        type=make_positive_parser(float),
        default=540,
        metavar='SECONDS',
        help='the total time limit (default: 540)',
    )
    parser.add_argument('--device', type=torch.device, default='cuda')
    parser.add_argument(
        '--tests',
        nargs='*',
        default=MARKERS,
        metavar='MARKERS',
        help='an argument of `pytest -m` for each set of tests',
    )
    parser.add_argument('--graphs', nargs='+', choices=SPECS, default=SPECS)
    parser.add_argument('--runs', nargs='+', choices=RUNS, default=RUNS)
    add_size_argument(parser)
    args = parser.parse_args(argv)
    if args.device.type == 'cuda' and not torch.cuda.is_available():
        parser.error('torch finds no GPU; try --device cpu --size 0.001')
    return args


if __name__ == '__main__':
    sys.exit(main())
