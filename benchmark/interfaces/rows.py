"""Result rows and CPU time measurement."""

import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ..report import EMPTY_CELL, format_number
from ..results import NOT_INSTALLED

HEADER = ['Call', 'Input', 'Time', 'Baseline', 'Baseline time', 'Ratio']
BASE_GRAPH_LABEL = 'the base graph'
MAX_CALLS = 5
MIN_TOTAL_SECONDS = 0.25


class Row(NamedTuple):
    """One comparison. A time is ``None`` if a required package is missing."""

    call: str
    input: str
    seconds: float | None
    baseline_name: str
    baseline_seconds: float | None

    def format_cells(self) -> list[str]:
        seconds, baseline_seconds = (
            NOT_INSTALLED
            if value is None
            else f'{format_number(1000 * value)} ms'
            for value in (self.seconds, self.baseline_seconds)
        )
        ratio = EMPTY_CELL
        if self.seconds and self.baseline_seconds:
            ratio = f'{self.seconds / self.baseline_seconds:.2f}×'
        return [
            self.call,
            self.input,
            seconds,
            self.baseline_name,
            baseline_seconds,
            ratio,
        ]


Rows = Iterator[Row]


def measure_cpu_time(
    function: Callable[..., Any], *args: Any, **options: Any
) -> float:
    """Returns the minimum CPU seconds of ``function``, over up to ``MAX_CALLS``
    calls or ``MIN_TOTAL_SECONDS``."""
    times: list[float] = []
    while len(times) < MAX_CALLS and sum(times) < MIN_TOTAL_SECONDS:
        start = time.process_time()
        function(*args, **options)
        times.append(time.process_time() - start)
    return min(times)


def build_comparison_rows(
    call: str,
    times: dict[str, float],
    baseline_name: str,
    baseline_seconds: float | None,
) -> Rows:
    """Returns one row per entry of ``times``, all with the same baseline."""
    return (
        Row(call, input_name, seconds, baseline_name, baseline_seconds)
        for input_name, seconds in times.items()
    )
