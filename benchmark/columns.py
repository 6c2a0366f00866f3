"""Compares automatic and manual encodings of generated tables.

Each design generates raw columns, as in a file, and a manual encoding that uses
the true distribution of each column but does not exclude the noise columns.
"""

import dataclasses
from collections.abc import Callable
from statistics import mean
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import scale

from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.columns import ColumnEncoder
from torch_geometric_s3gc.data import Graph, planted_graph

from .arguments import add_seeds_argument, add_size_argument, create_parser
from .report import format_table, print_section
from .trials import compute_nmi, log_progress

NUM_NODES, NUM_CLUSTERS, EDGE_SIGNAL = 3000, 6, 0.4


class GeneratedColumn(NamedTuple):
    """Raw values, and their manual encoding unless the column is excluded."""

    values: Any
    manual_encoding: np.ndarray | None = None


class ColumnGenerator:
    """Generates columns whose dependence on ``y`` has strength ``signal``."""

    def __init__(self, y: np.ndarray, seed: int) -> None:
        self.y, self.row_count = y, len(y)
        self.rng = np.random.default_rng(seed)

    def generate_number(self, signal: float) -> GeneratedColumn:
        z = self._sample_latent_variable(signal)
        return GeneratedColumn((40 + 9 * z).round(1), scale(z)[:, None])

    def generate_amount(self, signal: float) -> GeneratedColumn:
        z = self._sample_latent_variable(signal)
        values = [f'${amount:,.2f}' for amount in np.exp(7 + 1.5 * z)]
        return GeneratedColumn(values, scale(z)[:, None])

    def generate_count(self, signal: float) -> GeneratedColumn:
        counts = self.rng.poisson(
            np.exp(1 + self._sample_latent_variable(signal))
        )
        return GeneratedColumn(counts, scale(np.log1p(counts))[:, None])

    def generate_noisy_reading(self, signal: float) -> GeneratedColumn:
        """20% of the values are missing, and 1% have the wrong unit."""
        z = self._sample_latent_variable(signal)
        uniform = self.rng.random(self.row_count)
        values = ((20 + z) * np.where(uniform > 0.99, 1000, 1)).round(2)
        is_valid = (uniform > 0.2) & (uniform <= 0.99)
        return GeneratedColumn(
            np.where(uniform > 0.2, values.astype(str), 'n/a'),
            (scale(z) * is_valid)[:, None],
        )

    def generate_date(self, signal: float) -> GeneratedColumn:
        z = self._sample_latent_variable(signal)
        days = pd.to_datetime((18000 + 400 * z).round(), unit='D')
        return GeneratedColumn(days.strftime('%d/%m/%Y'), scale(z)[:, None])

    def generate_category(
        self, signal: float, level_count: int, as_integer: bool = False
    ) -> GeneratedColumn:
        level = self._sample_levels(signal, level_count, self.y)
        names = self.rng.choice(
            np.arange(10000, 99999), level_count, replace=False
        )
        values = (
            names[level]
            if as_integer
            else [f'k{name}' for name in names[level]]
        )
        return GeneratedColumn(
            values, _normalize_variance(np.eye(level_count)[level])
        )

    def generate_text(
        self, signal: float, length: int, vocabulary_size: int
    ) -> GeneratedColumn:
        terms = self._sample_levels(
            signal, vocabulary_size, self.y.repeat(length)
        )
        rows = terms.reshape(-1, length)
        values = [' '.join(f'word{term}' for term in row) for row in rows]
        weights = TfidfVectorizer(min_df=2).fit_transform(values)
        topics = TruncatedSVD(16, random_state=0).fit_transform(weights)
        return GeneratedColumn(values, 2**0.5 * _normalize_variance(topics))

    def generate_embedding(
        self, signal: float, column_count: int
    ) -> dict[str, GeneratedColumn]:
        return {
            f'e{index}': GeneratedColumn(
                z.round(4), 2 * z[:, None] / column_count**0.5
            )
            for index, z in enumerate(
                self._sample_latent_variable(signal)
                for _ in range(column_count)
            )
        }

    def generate_ids(self) -> dict[str, GeneratedColumn]:
        account_ids = self.rng.integers(10**11, 10**15, self.row_count)
        return {
            'row': GeneratedColumn(np.arange(self.row_count)),
            'account': GeneratedColumn(account_ids),
            'mail': GeneratedColumn(
                [f'user{account}@example.org' for account in account_ids]
            ),
            'source': GeneratedColumn(['import'] * self.row_count),
        }

    def _sample_latent_variable(self, signal: float) -> np.ndarray:
        means = scale(self.rng.standard_normal(self.y.max() + 1))
        return signal * means[self.y] + self.rng.standard_normal(self.row_count)

    def _sample_levels(
        self, signal: float, level_count: int, y: np.ndarray
    ) -> np.ndarray:
        """Samples Zipf ranks, and permutes a fraction ``signal`` of them
        by a separate permutation for each cluster."""
        weights = 1 / np.arange(1, level_count + 1)
        rank = self.rng.choice(level_count, len(y), p=weights / weights.sum())
        orders = np.argsort(self.rng.random((self.y.max() + 1, level_count)))
        return np.where(self.rng.random(len(y)) < signal, orders[y, rank], rank)


def _normalize_variance(x: np.ndarray) -> np.ndarray:
    return x / x.var(0).sum() ** 0.5


DESIGNS: dict[str, Callable[[ColumnGenerator], dict[str, GeneratedColumn]]] = {
    'customers': lambda generator: {
        'age': generator.generate_number(0.7),
        'income': generator.generate_amount(0.8),
        'orders': generator.generate_count(0.7),
        'joined': generator.generate_date(0.6),
        'plan': generator.generate_category(0.8, 5),
        'postcode': generator.generate_category(0.7, 60, as_integer=True),
        'bio': generator.generate_text(0.15, 8, 500),
        'height': generator.generate_number(0),
    },
    'numbers': lambda generator: {
        **{f'amount{i}': generator.generate_amount(0.6) for i in range(3)},
        **{
            f'sensor{i}': generator.generate_noisy_reading(0.6)
            for i in range(3)
        },
        **{f'noise{i}': generator.generate_count(0) for i in range(2)},
    },
    'text, noise numbers': lambda generator: {
        'abstract': generator.generate_text(0.17, 20, 2000),
        'pages': generator.generate_count(0),
        'price': generator.generate_amount(0),
        'date': generator.generate_date(0),
    },
    'numbers, noise text': lambda generator: {
        **{f'score{i}': generator.generate_number(0.65) for i in range(5)},
        'comment': generator.generate_text(0, 12, 1000),
        'agent': generator.generate_category(0, 200),
        'branch': generator.generate_category(0, 30, as_integer=True),
    },
    'survey': lambda generator: {
        **{
            f'q{i}': generator.generate_category(0.65, 4 + i) for i in range(10)
        },
        **{f'r{i}': generator.generate_category(0, 2 + i) for i in range(4)},
    },
    'embedding': lambda generator: {
        **generator.generate_embedding(0.16, 100),
        'spend': generator.generate_amount(0.7),
        'region': generator.generate_category(0.7, 8),
        'visits': generator.generate_count(0),
    },
    # The following designs are held out: no setting was tuned on them.
    'products': lambda generator: {
        'title': generator.generate_text(0.3, 5, 800),
        'review': generator.generate_text(0.08, 30, 3000),
        'brand': generator.generate_category(0.4, 150),
        'price': generator.generate_amount(0.5),
        'weight': generator.generate_noisy_reading(0),
        'listed': generator.generate_date(0),
    },
    'sensors': lambda generator: {
        **{
            f's{i}': generator.generate_noisy_reading(0.1 * (i % 6))
            for i in range(18)
        },
        'site': generator.generate_category(0, 12, as_integer=True),
    },
    'members': lambda generator: {
        'club': generator.generate_category(0.8, 12),
        'sex': generator.generate_category(0, 2),
        'born': generator.generate_date(1.0),
        'posts': generator.generate_count(0.5),
        'town': generator.generate_category(0.3, 40, as_integer=True),
    },
}
METHODS = [
    'Edges alone',
    'Table alone',
    'Raw numbers',
    'Manual',
    'Automatic, edges unseen',
    'Automatic',
]


def score_methods(
    design: Callable[[ColumnGenerator], dict[str, GeneratedColumn]],
    num_nodes: int,
    seed: int,
    methods: list[str] = METHODS,
    edge_signal: float = EDGE_SIGNAL,
) -> list[float]:
    """Returns each method's NMI × 100 on one generated graph and table."""
    data = planted_graph(
        num_nodes,
        NUM_CLUSTERS,
        num_features=0,
        edge_signal=edge_signal,
        seed=seed,
    )
    generator = ColumnGenerator(data.y.numpy(), seed)
    columns = design(generator) | generator.generate_ids()
    frame = pd.DataFrame(
        {name: values for name, (values, _) in columns.items()}
    )
    frame = frame.astype(str)
    manual_encodings = [
        encoding for _, encoding in columns.values() if encoding is not None
    ]

    def compute_score(method: str) -> float:
        edges = None if method == 'Table alone' else data.edge_index
        x = None if method == 'Edges alone' else np.hstack(manual_encodings)
        if method == 'Raw numbers':
            numbers = frame.apply(pd.to_numeric, errors='coerce')
            x = numbers.dropna(axis=1, how='all').fillna(0).to_numpy()
        elif method.startswith('Automatic'):
            encoder_edges = edges if method == 'Automatic' else None
            x = ColumnEncoder.fit(frame, edge_index=encoder_edges).transform(
                frame
            )
        graph = Graph.read(x, edge_index=edges, num_nodes=num_nodes)
        model = S3GCClustering(NUM_CLUSTERS, random_state=seed)
        model.fit(dataclasses.replace(graph, scaled=True))
        return compute_nmi(data.y, model.labels_)

    return [compute_score(method) for method in methods]


def main(argv: list[str] | None = None) -> None:
    parser = create_parser('columns', __doc__)
    add_seeds_argument(parser, 3)
    add_size_argument(parser)
    parser.add_argument(
        '--designs', nargs='+', choices=DESIGNS, default=list(DESIGNS)
    )
    args = parser.parse_args(argv)

    num_nodes, rows = max(round(NUM_NODES * args.size), 10 * NUM_CLUSTERS), []
    for name in args.designs:
        log_progress(name)
        runs = [
            score_methods(DESIGNS[name], num_nodes, seed)
            for seed in range(args.seeds)
        ]
        rows.append([name, *(f'{mean(scores):.1f}' for scores in zip(*runs))])
    print_section(
        'Encoding of generated tables',
        f'NMI × 100 on {num_nodes:,} nodes in {NUM_CLUSTERS} clusters; the '
        f'mean of {args.seeds} graphs. "Table alone" is the manual encoding, '
        'and "raw numbers" are the columns that parse as numbers, unscaled.',
        format_table(['Design', *METHODS], rows),
    )


if __name__ == '__main__':
    main()
