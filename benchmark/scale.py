"""Time, memory and NMI on large graphs: in memory, on disk and across ranks.

Each job runs in new processes, after a warm-up on a small graph. Times are
end-to-end with the true k. Rows selected in one command share identical jobs.
"""

import argparse
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from .arguments import (
    add_size_argument,
    check_graphs,
    create_parser,
    make_positive_parser,
)
from .checkout import parse_checkout_directory
from .jobs import MAX_KMEANS_ROWS, Job, JobResult, launch_job
from .measure import describe_machine
from .report import EMPTY_CELL, format_number, format_table, print_section
from .shapes import PAPERS_TENTH, PRODUCTS, REDDIT, GraphSpec
from .trials import log_progress
from .variants import VARIANTS

REAL_GRAPHS = {'arxiv': ['arxiv'], 'placement': ['pubmed', 'arxiv']}
NUM_SEEDS = 3  # On real graphs.
VARIANT_NAMES = ['default', *VARIANTS]


def format_seconds(result: JobResult) -> str:
    return f'{format_number(result.seconds)} s'


def format_memory(result: JobResult) -> str:
    return f'{result.memory / 1e9:.2f} GB' if result.memory else EMPTY_CELL


def format_ratio(value: float | None, reference: float | None) -> str:
    return f'{value / reference:.2f}×' if value and reference else EMPTY_CELL


@dataclass
class JobRunner:
    """Runs jobs and caches their results."""

    args: argparse.Namespace
    cache_directory: Path
    results: dict[Job, JobResult] = field(default_factory=dict)

    def make_job(self, spec: GraphSpec, fraction: float = 1.0) -> Job:
        return Job(
            spec.scale_nodes(fraction * self.args.size),
            threads=self.args.threads,
            seeds=self.args.seeds,
        )

    def run_job(self, job: Job) -> JobResult:
        if job not in self.results:
            log_progress(str(job))
            if isinstance(job.graph, GraphSpec):
                job.graph.write(self.cache_directory, job.on_disk)
            self.results[job] = launch_job(job, self.cache_directory)
            log_progress(f'  {self.results[job]}')
        return self.results[job]

    def format_job_table(self, jobs: dict[str, Job]) -> str:
        """With ``--baseline``, it also runs each of our jobs on that checkout
        and appends the ratios of the times."""
        rows, comparisons = [], []
        for title, job in jobs.items():
            rows.append(self._format_job_row(title, job))
            if self.args.baseline and job.method == 'ours':
                checkout_job = replace(job, checkout=self.args.baseline)
                rows.append(
                    self._format_job_row(f'{title}, baseline', checkout_job)
                )
                ratio = self.format_time_ratio(checkout_job, job)
                comparisons.append(f'{title}: {ratio} as fast as the baseline.')
        header = ['Job', 'Threads', 'Time', 'NMI', 'Memory']
        return '\n\n'.join([format_table(header, rows), *comparisons])

    def _format_job_row(self, title: str, job: Job) -> list[str]:
        result = self.run_job(job)
        return [
            title,
            str(job.threads),
            format_seconds(result),
            f'{result.nmi:.1f}',
            format_memory(result),
        ]

    def format_time_ratio(self, job: Job, reference_job: Job) -> str:
        return format_ratio(
            self.run_job(job).seconds, self.run_job(reference_job).seconds
        )

    def describe_graph(self, job: Job) -> str:
        """Describes the generated graph and its NMI with each input only."""
        assert isinstance(job.graph, GraphSpec)
        if self.args.no_single_input:
            return job.graph.describe()
        base_job = Job(job.graph, threads=job.threads, on_disk=job.on_disk)
        edges_nmi, features_nmi = (
            self.run_job(replace(base_job, method=method)).nmi
            for method in ('edges', 'features')
        )
        return (
            f'{job.graph.describe()} The edges alone (`feature_weight=0`) '
            f'score {edges_nmi:.1f}, and the features alone (k-means on up to '
            f'{MAX_KMEANS_ROWS:,} rows) {features_nmi:.1f}.'
        )


def report_arxiv(runner: JobRunner) -> None:
    s3gc_job = Job('arxiv', threads=runner.args.threads, seeds=NUM_SEEDS)
    baseline_job = Job('arxiv', 'leiden', seeds=NUM_SEEDS)
    print_section(
        'ogbn-arxiv without features',
        runner.format_job_table(
            {'Ours': s3gc_job, 'Leiden, 2 iterations': baseline_job}
        ),
        f'Ours takes {runner.format_time_ratio(s3gc_job, baseline_job)} '
        "Leiden's time.",
    )


def report_reddit(runner: JobRunner) -> None:
    _report_shape(runner, "Reddit's shape", REDDIT)


def report_products(runner: JobRunner) -> None:
    _report_shape(runner, "ogbn-products' shape", PRODUCTS)


def _report_shape(runner: JobRunner, title: str, spec: GraphSpec) -> None:
    job = runner.make_job(spec)
    print_section(
        title,
        runner.describe_graph(job),
        runner.format_job_table({'Ours': job}),
    )


def report_tenfold(runner: JobRunner) -> None:
    rows = []
    for variant in runner.args.variants:
        method = 'ours' if variant == 'default' else variant
        small, full = (
            runner.run_job(
                replace(runner.make_job(PRODUCTS, fraction), method=method)
            )
            for fraction in (0.1, 1.0)
        )
        rows.append(
            [
                variant,
                *(format_seconds(result) for result in (small, full)),
                format_ratio(full.seconds, small.seconds),
                *(format_memory(result) for result in (small, full)),
                format_ratio(full.memory, small.memory),
                *(f'{result.nmi:.1f}' for result in (small, full)),
            ]
        )
    header = [
        'Variant',
        *('Time at 10%', 'At 100%', 'Ratio'),
        *('Memory at 10%', 'At 100%', 'Ratio'),
        *('NMI at 10%', 'At 100%'),
    ]
    print_section(
        "Ten times the nodes and edges, on ogbn-products' shape",
        f'{PRODUCTS.scale_nodes(runner.args.size).describe()} '
        f'Threads: {runner.args.threads}.',
        format_table(header, rows),
    )


def report_threads(runner: JobRunner) -> None:
    one_thread = replace(runner.make_job(PRODUCTS), threads=1)
    two_threads = replace(one_thread, threads=2)
    print_section(
        "Two threads, on ogbn-products' shape (generated)",
        runner.format_job_table(
            {'One thread': one_thread, 'Two threads': two_threads}
        ),
        f'Two threads are {runner.format_time_ratio(one_thread, two_threads)} '
        'as fast.',
    )


def report_ranks(runner: JobRunner) -> None:
    one_rank = replace(runner.make_job(PRODUCTS), threads=1)
    two_ranks = replace(one_rank, ranks=2)
    print_section(
        "Two ranks, on ogbn-products' shape (generated)",
        runner.format_job_table(
            {'One rank': one_rank, 'Two ranks, maximum per rank': two_ranks}
        ),
        f'Two ranks are {runner.format_time_ratio(one_rank, two_ranks)} as '
        'fast. Each stores at most '
        f'{runner.run_job(two_ranks).table_row_count:,} rows of the table, '
        f'against {runner.run_job(one_rank).table_row_count:,}.',
    )


def report_disk(runner: JobRunner) -> None:
    memory_limit_gb, cold_cache = runner.args.cap, runner.args.cold
    job = runner.make_job(PAPERS_TENTH)
    job = replace(
        job,
        on_disk=True,
        memory_limit_gb=memory_limit_gb,
        cold_cache=cold_cache,
    )
    title = (
        'Page cache within the limit'
        if cold_cache
        else 'Page cache not limited'
    )
    print_section(
        "A tenth of ogbn-papers100M's shape, from disk",
        runner.describe_graph(job),
        runner.format_job_table({title: job}),
        f'`RLIMIT_DATA` limits the process to {memory_limit_gb:g} GB. '
        'Memory is its peak sampled anonymous memory (`RssAnon`).',
    )


def report_placement(runner: JobRunner) -> None:
    rows = []
    for name in REAL_GRAPHS['placement']:
        job = Job(name, seeds=NUM_SEEDS)
        jobs = job, replace(job, on_disk=True), replace(job, ranks=2)
        rows.append(
            [name, *(f'{runner.run_job(variant).nmi:.1f}' for variant in jobs)]
        )
    print_section(
        f'NMI by storage and rank count, the mean of {NUM_SEEDS} seeds',
        format_table(['Graph', 'In memory', 'From disk', 'Two ranks'], rows),
    )


REPORTS: dict[str, Callable[[JobRunner], None]] = {
    report.__name__.removeprefix('report_'): report
    for report in (
        report_arxiv,
        report_reddit,
        report_products,
        report_tenfold,
        report_threads,
        report_ranks,
        report_disk,
        report_placement,
    )
}


def main(argv: list[str] | None = None) -> None:
    parser = create_parser('scale', __doc__)
    add_argument = parser.add_argument
    add_argument(
        'rows',
        nargs='+',
        choices=REPORTS,
        metavar='ROW',
        help=', '.join(REPORTS),
    )
    add_size_argument(parser)
    add_argument(
        '--threads',
        type=make_positive_parser(int),
        default=2,
        help='except in the rows threads, ranks and placement (default: 2)',
    )
    add_argument(
        '--seeds',
        type=make_positive_parser(int),
        default=1,
        help='on generated graphs; a time is their median (default: 1)',
    )
    add_argument(
        '--baseline',
        type=parse_checkout_directory,
        metavar='DIRECTORY',
        help='also times the package of this checkout, except in the rows '
        'tenfold and placement',
    )
    add_argument(
        '--variants',
        nargs='+',
        choices=VARIANT_NAMES,
        default=VARIANT_NAMES,
        metavar='NAME',
        help=f'of the row tenfold: {", ".join(VARIANT_NAMES)} (default: all)',
    )
    add_argument(
        '--cache-directory',
        type=Path,
        metavar='DIR',
        help='caches generated graphs (default: a temporary directory)',
    )
    add_argument(
        '--no-single-input',
        action='store_true',
        help='skips the edges-only and features-only runs',
    )
    add_argument(
        '--cap',
        type=make_positive_parser(float),
        default=3.0,
        metavar='GB',
        help='the memory limit of the disk row (default: 3)',
    )
    add_argument(
        '--cold',
        action='store_true',
        help='evicts the page cache when it exceeds --cap',
    )
    args = parser.parse_args(argv)
    for row in args.rows:
        check_graphs(parser, REAL_GRAPHS.get(row, []))

    print(
        f'{describe_machine()}. NMI is × 100, and memory is the peak '
        'excluding the input.\n'
    )
    if args.baseline:
        print(f'The baseline is the package in {args.baseline}.\n')
    with tempfile.TemporaryDirectory() as temporary_directory:
        runner = JobRunner(
            args, args.cache_directory or Path(temporary_directory)
        )
        runner.cache_directory.mkdir(parents=True, exist_ok=True)
        for row in args.rows:
            REPORTS[row](runner)


if __name__ == '__main__':
    main()
