"""Sends SIGINT to runs on a generated graph, at evenly spaced times.

It measures the latency of each stop and resumes from the checkpoint, which must
give the clusters of an uninterrupted run. Requires `fork`.
"""

import contextlib
import multiprocessing
import os
import signal
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from torch_geometric_s3gc import S3GCClustering, cli
from torch_geometric_s3gc.data import planted_graph

from ..arguments import add_size_argument, create_parser, make_positive_parser
from ..measure import describe_machine
from ..report import format_number, format_table, print_section

NUM_NODES, NUM_CLUSTERS, INTERRUPT_EXIT_STATUS = 100_000, 10, 130
# Takes an output directory and returns an exit status.
Run = Callable[[Path], int]


def main(argv: list[str] | None = None) -> None:
    parser = create_parser('stress.interrupt', __doc__)
    add_size_argument(parser)
    parser.add_argument('--moments', type=make_positive_parser(int), default=8)
    args = parser.parse_args(argv)

    torch.set_num_threads(1)  # A forked child cannot use its parent's threads.
    data = planted_graph(max(round(NUM_NODES * args.size), 100), NUM_CLUSTERS)
    with tempfile.TemporaryDirectory() as work_directory:
        edges = Path(work_directory, 'edges.csv')
        x = Path(work_directory, 'x.npy')
        pd.DataFrame(data.edge_index.t(), columns=['u', 'v']).to_csv(
            edges, index=False
        )
        np.save(x, data.x.numpy())

        def run_estimator(output_directory: Path) -> int:
            model = S3GCClustering(
                device='cpu',
                checkpoint=output_directory / 'checkpoint',
                random_state=0,
            )
            try:
                model.fit(data).to_frame().to_csv(
                    output_directory / 'clusters.csv'
                )
            except KeyboardInterrupt:
                return INTERRUPT_EXIT_STATUS
            return 0

        def run_cli(output_directory: Path) -> int:
            argv = ['cluster', edges, '--nodes', x, '--device', 'cpu']
            argv += ['--checkpoint', output_directory / 'checkpoint']
            argv += ['--out', output_directory, '--overwrite']
            return cli.main(list(map(str, argv)))

        rows = [
            [
                title,
                *_measure_interrupts(
                    run, Path(work_directory, title), args.moments
                ),
            ]
            for title, run in (
                ('Estimator', run_estimator),
                ('Command', run_cli),
            )
        ]
    print(f'{describe_machine()}, one thread. {data.num_nodes:,} nodes.\n')
    header = [
        'Interface',
        'Full run',
        'Stopped',
        'Median latency',
        'Maximum latency',
    ]
    print_section('Ctrl-C', format_table([*header, 'Checkpoints'], rows))


def _measure_interrupts(
    run: Run, parent_directory: Path, num_interrupts: int
) -> list[str]:
    def run_to_completion(output_directory: Path) -> tuple[float, bytes]:
        status, seconds = _run_in_child(run, output_directory, None)
        assert status == 0, f'A run ended with status {status}'
        return seconds, (output_directory / 'clusters.csv').read_bytes()

    run_to_completion(parent_directory / 'warmup')
    full_seconds, expected = run_to_completion(
        parent_directory / 'uninterrupted'
    )
    stop_latencies, checkpoint_count = [], 0
    for index in range(num_interrupts):
        output_directory = parent_directory / str(index)
        status, latency = _run_in_child(
            run, output_directory, full_seconds * (index + 0.5) / num_interrupts
        )
        assert status in (0, INTERRUPT_EXIT_STATUS), (
            f'Ctrl-C gave status {status}'
        )
        stop_latencies += [latency] if status else []
        if any(output_directory.glob('checkpoint/*/job.json')):
            checkpoint_count += 1
            assert run_to_completion(output_directory)[1] == expected, (
                'A resumed run differs'
            )
    times = (
        full_seconds,
        statistics.median(stop_latencies or [0]),
        max(stop_latencies, default=0),
    )
    full_time, median_latency, max_latency = (
        f'{format_number(seconds)} s' for seconds in times
    )
    return [
        full_time,
        f'{len(stop_latencies)} of {num_interrupts}',
        median_latency,
        max_latency,
        str(checkpoint_count),
    ]


def _run_in_child(
    run: Run, output_directory: Path, delay: float | None
) -> tuple[int, float]:
    """Returns the exit status and the seconds from the signal to the exit. If
    ``delay`` is ``None``, no signal is sent and the time is from the start."""

    def run_child() -> None:
        torch.set_num_threads(1)  # LLVM's OpenMP resets it after a fork.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with (
            open(os.devnull, 'w') as null_file,
            contextlib.redirect_stderr(null_file),
        ):
            status = run(output_directory)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        sys.exit(status)

    output_directory.mkdir(parents=True, exist_ok=True)
    child = multiprocessing.get_context('fork').Process(target=run_child)
    child.start()
    if delay is not None:
        time.sleep(delay)
        # The child is not yet joined, so its pid is valid.
        os.kill(child.pid, signal.SIGINT)
    start = time.perf_counter()
    child.join()
    return child.exitcode, time.perf_counter() - start


if __name__ == '__main__':
    main()
