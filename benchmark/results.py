"""Benchmark results and their JSON serialization."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

TIME_BUDGET_EXCEEDED = 'over the time budget'
MEMORY_BUDGET_EXCEEDED = 'over the memory budget'
NOT_INSTALLED = 'not installed'
NO_FEATURES = 'requires features'
FAILED = 'failed'


@dataclass(frozen=True)
class Conditions:
    """The settings shared by all methods and graphs."""

    seeds: int
    threads: int
    time_budget: float  # Seconds, for all seeds together.
    memory_budget: float  # GB, excluding the input graph.


@dataclass(frozen=True)
class Run:
    """The result of one seed. ``scores`` are fractions, and ``memory`` is in
    bytes, excluding the input graph."""

    seed: int
    seconds: float
    memory: int | None
    num_clusters: int
    scores: dict[str, float]


@dataclass
class Result:
    """The completed runs of one method on one graph, and the reason for an
    early stop."""

    runs: list[Run] = field(default_factory=list)
    stop_reason: str | None = None

    @property
    def seconds(self) -> float:
        return statistics.median(run.seconds for run in self.runs)

    def get_percent_scores(self, metric: str) -> list[float]:
        return [100 * run.scores[metric] for run in self.runs]


@dataclass
class Results:
    """Results by graph and then by method."""

    conditions: Conditions
    machine: str
    graphs: dict[str, dict[str, Result]] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        """Writes the results to ``path`` atomically."""
        temporary_path = path.with_name(f'{path.name}.part')
        temporary_path.write_text(json.dumps(asdict(self), indent=1) + '\n')
        temporary_path.replace(path)

    @classmethod
    def load(cls, path: Path) -> 'Results':
        try:
            document = json.loads(path.read_text())
            results = cls(
                Conditions(**document['conditions']), document['machine']
            )
            for graph, graph_results in document['graphs'].items():
                results.graphs[graph] = {
                    method: Result(
                        [Run(**run) for run in entry['runs']],
                        entry['stop_reason'],
                    )
                    for method, entry in graph_results.items()
                }
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"'{path}' is not a results file") from error
        return results
