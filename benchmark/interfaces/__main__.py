"""Times every public class, function and command against a baseline.

The graphs are generated. Times are the minimum CPU time of several calls on one
thread, or of one call if it is slow. Commands run in this process, unless a row
says otherwise.
"""

import tempfile
from pathlib import Path

from threadpoolctl import threadpool_limits

from ..arguments import add_size_argument, create_parser
from ..measure import describe_machine
from ..report import format_table
from ..trials import log_progress
from . import files, fits, loops, parts, variants
from .graphs import MEAN_DEGREE, NUM_CLUSTERS, NUM_FEATURES, GraphSet
from .rows import HEADER

SECTIONS = {
    'parts': parts.measure_rows,
    'loops': loops.measure_rows,
    'fits': fits.measure_rows,
    'files': files.measure_rows,
    'variants': variants.measure_rows,
}
NUM_SMALL_NODES, NUM_LARGE_NODES, MIN_NODES = 2000, 25_000, 200


def main(argv: list[str] | None = None) -> None:
    parser = create_parser('interfaces', __doc__)
    add_size_argument(parser)
    parser.add_argument(
        '--only', nargs='+', choices=SECTIONS, default=list(SECTIONS)
    )
    args = parser.parse_args(argv)

    num_small_nodes, num_large_nodes = (
        max(round(num_nodes * args.size), MIN_NODES)
        for num_nodes in (NUM_SMALL_NODES, NUM_LARGE_NODES)
    )
    graphs, rows = GraphSet(num_small_nodes, num_large_nodes), []
    with threadpool_limits(1), tempfile.TemporaryDirectory() as work_directory:
        for name in args.only:
            for row in SECTIONS[name](graphs, Path(work_directory)):
                rows.append(row.format_cells())
                log_progress(' | '.join(rows[-1]))
    print(
        f'{describe_machine()}. CPU time on one thread. The generated graphs '
        f'have {num_large_nodes:,} nodes, or {num_small_nodes:,} if small. The '
        f'base graph has a mean degree of {MEAN_DEGREE}, {NUM_FEATURES} '
        f'features and {NUM_CLUSTERS} clusters. A ratio below 1 means less '
        'time than the baseline.\n'
    )
    print(format_table(HEADER, rows))


if __name__ == '__main__':
    main()
