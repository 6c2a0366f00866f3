"""Runs small generated graphs with random options, some of them invalid.

The basic scenario runs fit, recut, predict, save and load, and every tenth of
its cases uses the command line. A valid case must give a valid result, and an
invalid case an error that names the cause. Each other scenario checks the
documented invariants of one feature. A case depends only on its scenario and
index, so `--scenarios recut --first 17 --count 1` reproduces one.
"""

import sys
import traceback
from collections import Counter, defaultdict
from itertools import product

from ..arguments import create_parser, make_positive_parser
from ..report import format_table, print_section
from ..trials import log_progress
from .cases import generate_case
from .trials import SCENARIOS, run_case

OUTCOMES = 'valid', 'rejected', 'failed'


def main(argv: list[str] | None = None) -> int:
    parser = create_parser('stress', __doc__)
    add_argument = parser.add_argument
    add_argument(
        '--count',
        type=make_positive_parser(int),
        default=200,
        help='of cases per scenario (default: 200)',
    )
    add_argument(
        '--scenarios',
        nargs='+',
        choices=SCENARIOS,
        default=list(SCENARIOS),
        metavar='NAME',
        help=f'any of {", ".join(SCENARIOS)} (default: all)',
    )
    add_argument('--first', type=int, default=0, help='(default: 0)')
    args = parser.parse_args(argv)

    counts: dict[str, Counter] = defaultdict(Counter)
    case_indices = range(args.first, args.first + args.count)
    for case_index, scenario in product(case_indices, args.scenarios):
        case = generate_case(case_index, scenario)
        try:
            outcome = run_case(case)
        except Exception:
            outcome = 'failed'
            print(f'Case {case_index} of {scenario}: {case.title}')
            print(case.options)
            print(traceback.format_exc(), flush=True)
        log_progress(f'Case {case_index} of {scenario}: {outcome}')
        title = f'{scenario}, command' if case.uses_cli else scenario
        counts[title][outcome] += 1
    rows = [
        [title, *(f'{outcome_counts[outcome]:,}' for outcome in OUTCOMES)]
        for title, outcome_counts in counts.items()
    ]
    header = ['Scenario', 'Valid results', 'Expected errors', 'Failures']
    print_section('Random cases', format_table(header, rows))
    return int(
        any(outcome_counts['failed'] for outcome_counts in counts.values())
    )


if __name__ == '__main__':
    sys.exit(main())
