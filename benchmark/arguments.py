"""Argument definitions and parsers that the benchmark commands share."""

import argparse
import math
from collections.abc import Callable, Iterable
from importlib.util import find_spec
from pathlib import Path

from .graphs import locate_graph


def create_parser(
    name: str, description: str | None
) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(
        f'python -m benchmark.{name}',
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )


def add_seeds_argument(parser: argparse.ArgumentParser, default: int) -> None:
    parser.add_argument(
        '--seeds',
        type=make_positive_parser(int),
        default=default,
        help=f'(default: {default})',
    )


def add_size_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--size',
        type=make_positive_parser(float),
        default=1.0,
        metavar='FRACTION',
        help='scales the node count of generated graphs (default: 1)',
    )


def make_positive_parser(number_type: type) -> Callable[[str], float]:
    def parse_positive_number(text: str) -> float:
        if not 0 < (value := number_type(text)) < math.inf:
            raise argparse.ArgumentTypeError(
                f'must be a positive number (got {text})'
            )
        return value

    return parse_positive_number


def parse_output_path(text: str) -> Path:
    """Returns the path of an output file, whose parent directory must exist."""
    if not (parent_directory := Path(text).parent).is_dir():
        raise argparse.ArgumentTypeError(
            f"The directory '{parent_directory}' does not exist"
        )
    return Path(text)


def parse_plot_path(text: str) -> Path:
    if find_spec('matplotlib') is None:
        raise argparse.ArgumentTypeError('requires matplotlib')
    return parse_output_path(text)


def check_graphs(parser: argparse.ArgumentParser, names: Iterable[str]) -> None:
    """Exits with a usage error if any of ``names`` is an unknown graph."""
    try:
        for name in names:
            locate_graph(name)
    except ValueError as error:
        parser.error(str(error))
