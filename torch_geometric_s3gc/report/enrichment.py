"""Finds the over-represented terms and the shifted numbers of each cluster.

The keys of the returned records are part of ``summary.json``.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse
from scipy.special import rel_entr

from ..columns.number_format import MAX_MAGNITUDE
from .column_values import TermOccurrences, is_descriptive, truncate_text
from .sampling import StratifiedSample

type Record = dict[str, Any]

MAX_TERMS, MAX_NUMBERS = 12, 3  # For each cluster.
MAX_LABEL_LENGTH = 40  # Characters.

# The family-wise error rate of the tests, with Bonferroni's correction.
SIGNIFICANCE_LEVEL = 0.05
# A term's frequency in a cluster, divided by that in the others; empirical.
MIN_LIFT = 1.3
# The shift of a cluster's mean, in standard deviations; empirical.
MIN_EFFECT_SIZE = 0.25
# Up to this number of distinct values, medians would often be equal, so a
# column is summarized by its mean.
MAX_DISCRETE_VALUES = 10
NUM_QUANTILE_SAMPLE_ROWS = 1000
CHUNK_COLUMNS = 256  # Bounds the memory for a wide table.


class EnrichedTerm(NamedTuple):
    """A term that the sampled nodes ``rows`` of one cluster have. ``lift`` is
    its frequency ``share`` divided by that in the other clusters."""

    column: str
    kind: str
    value: str
    share: float
    overall: float
    lift: float
    rows: set[int]

    def to_record(self) -> Record:
        keys = 'column', 'kind', 'value', 'share', 'overall'
        return {key: getattr(self, key) for key in keys}


def find_enriched_terms(
    columns: list[TermOccurrences], sample: StratifiedSample
) -> list[list[EnrichedTerm]]:
    """Lists each cluster's over-represented terms by descending score.

    Opaque tokens are listed only for a cluster that has no other term.
    """
    cluster_terms: list[list[EnrichedTerm]] = [[] for _ in sample.cluster_sizes]
    if not columns:
        return cluster_terms
    terms = pd.concat(
        _score_term_enrichment(column, sample).assign(column_index=index)
        for index, column in enumerate(columns)
    ).sort_values('score', ascending=False, kind='stable')
    all_opaque = terms.groupby('cluster').is_opaque.transform('all')
    terms = (
        terms[all_opaque | ~terms.is_opaque].groupby('cluster').head(MAX_TERMS)
    )
    occurrences = {
        index: _index_occurrences(columns[index], sample)
        for index in terms.column_index.unique()
    }
    for term in terms.itertuples():
        keys, rows = occurrences[term.column_index]
        key = term.code * len(cluster_terms) + term.cluster
        start, stop = keys.searchsorted([key, key + 1])
        cluster_terms[term.cluster].append(
            EnrichedTerm(
                term.column,
                term.kind,
                term.value,
                term.frequency,
                term.overall_frequency,
                term.lift,
                set(rows[start:stop].tolist()),
            )
        )
    return cluster_terms


def _index_occurrences(
    terms: TermOccurrences, sample: StratifiedSample
) -> tuple[np.ndarray, np.ndarray]:
    """Returns ascending keys of pairs of term and cluster, and their rows."""
    keys = terms.codes.astype(np.int64) * len(sample.cluster_sizes)
    keys += sample.labels[terms.rows]
    order = keys.argsort()
    return keys[order], terms.rows[order]


def _score_term_enrichment(
    terms: TermOccurrences, sample: StratifiedSample
) -> pd.DataFrame:
    """Returns a row for each term and cluster in which the term is
    significantly more frequent than in the other clusters."""
    sizes, sample_sizes = sample.cluster_sizes, sample.sample_sizes
    num_nodes, num_terms = sizes.sum(), len(terms.vocabulary)
    keys = pd.unique(terms.rows.astype(np.int64) * num_terms + terms.codes)
    rows, codes = np.divmod(keys, max(num_terms, 1))
    entries = np.ones(len(rows)), (sample.labels[rows], codes)
    table = scipy.sparse.csr_array(entries, (len(sizes), num_terms)).tocoo()
    cluster, code, occurrence_count = table.row, table.col, table.data

    frequency, cluster_size = (
        occurrence_count / sample_sizes[cluster],
        sizes[cluster],
    )
    cluster_count = frequency * cluster_size  # Estimated for the entire graph.
    total_count = np.bincount(code, cluster_count)[code]
    overall_frequency = total_count / num_nodes
    outside_size = (num_nodes - cluster_size).clip(1)
    outside_frequency = (total_count - cluster_count).clip(0) / outside_size

    # A G-test. The other clusters count with at most this one's sampling rate.
    outside_sample_sizes = np.minimum(
        sample_sizes.sum() - sample_sizes,
        sample_sizes * (num_nodes / sizes - 1),
    )
    log_likelihood_ratio = sample_sizes[
        cluster
    ] * _compute_bernoulli_divergence(frequency, overall_frequency)
    log_likelihood_ratio += outside_sample_sizes[
        cluster
    ] * _compute_bernoulli_divergence(outside_frequency, overall_frequency)
    is_significant = log_likelihood_ratio > np.log(
        table.nnz / SIGNIFICANCE_LEVEL + 1
    )
    # In a small cluster no term is significant, but one can identify it.
    is_exclusive = (
        (frequency == 1)
        & (outside_frequency < 1e-9)
        & (cluster_size < num_nodes)
    )
    mask = (is_significant | is_exclusive) & (occurrence_count > 1)
    mask &= frequency > MIN_LIFT * outside_frequency

    values = [
        truncate_text(value, MAX_LABEL_LENGTH)
        for value in terms.vocabulary[code[mask]]
    ]
    is_opaque = [is_opaque_token(terms.kind, value) for value in values]
    return pd.DataFrame(
        {
            'cluster': cluster[mask],
            'column': truncate_text(terms.column, MAX_LABEL_LENGTH),
            'kind': terms.kind,
            'code': code[mask],
            'value': np.array(values, object),
            'frequency': frequency[mask],
            'overall_frequency': overall_frequency[mask],
            'lift': (frequency / outside_frequency.clip(1e-9))[mask],
            'score': (frequency * np.log(frequency / overall_frequency))[mask],
            'is_opaque': np.array(is_opaque, bool),
        }
    )


def _compute_bernoulli_divergence(
    observed: np.ndarray, expected: np.ndarray
) -> np.ndarray:
    """Returns the Kullback-Leibler divergence of two frequencies."""
    p, q = observed.clip(0, 1), expected.clip(1e-12, 1 - 1e-12)
    return rel_entr(p, q) + rel_entr(1 - p, 1 - q)


def is_opaque_token(kind: str, value: str) -> bool:
    """Returns whether a term is a token id, such as ``'17'`` or ``'x[3]'``."""
    return kind == 'token' and not is_descriptive(value)


def find_shifted_numbers(
    table: pd.DataFrame, sample: StratifiedSample
) -> list[list[Record]]:
    """Lists the numeric and date columns of ``table`` in which each cluster
    differs from the graph, by descending absolute effect size."""
    records: list[list[Record]] = [[] for _ in sample.cluster_sizes]
    if table.empty:
        return records
    # Rejection sampling turns the stratified sample into a uniform one.
    weights = sample.weights
    uniform = np.random.default_rng(0).random(len(weights))
    is_uniform = uniform * weights.max() <= weights
    test_count = len(records) * table.shape[1]
    effect_sizes = np.hstack(
        [
            _compute_effect_sizes(
                table.iloc[:, start : start + CHUNK_COLUMNS],
                is_uniform,
                sample,
                test_count,
            )
            for start in range(0, table.shape[1], CHUNK_COLUMNS)
        ]
    )

    cluster_rows = pd.Series(sample.labels).groupby(sample.labels).indices
    top_columns = np.argsort(-abs(effect_sizes))[:, :MAX_NUMBERS]
    for column in np.unique(top_columns):
        series = table.iloc[:, column]
        values, is_date = _convert_to_floats(series), series.dtype.kind == 'M'
        convert_value = _format_date if is_date else float
        overall_values = pd.Series(values[is_uniform]).dropna()
        is_discrete = overall_values.nunique() <= MAX_DISCRETE_VALUES
        statistic = np.nanmean if is_discrete else np.nanmedian
        is_listed = (top_columns == column).any(1) & (
            effect_sizes[:, column] != 0
        )
        overall, effects = statistic(overall_values), effect_sizes[:, column]
        for cluster in is_listed.nonzero()[0]:
            cluster_values = values[cluster_rows[cluster]]
            is_beyond = (cluster_values - overall) * effects[cluster] > 0
            records[cluster].append(
                {
                    'column': truncate_text(
                        table.columns[column], MAX_LABEL_LENGTH
                    ),
                    'kind': 'date' if is_date else 'number',
                    'statistic': 'mean' if is_discrete else 'median',
                    'value': convert_value(statistic(cluster_values)),
                    'overall': convert_value(overall),
                    'effect': float(effects[cluster]),
                    'share': float(is_beyond.mean()),
                }
            )
    for cluster_records in records:
        cluster_records.sort(key=lambda record: -abs(record['effect']))
    return records


def _compute_effect_sizes(
    table: pd.DataFrame,
    is_uniform: np.ndarray,
    sample: StratifiedSample,
    test_count: int,
) -> np.ndarray:
    """Returns the standardized shift of each cluster's winsorized mean in each
    column of ``table``, or 0 if it is small or not significant among
    ``test_count`` tests. ``is_uniform`` selects a uniform sample of nodes."""
    values = np.stack(
        [_convert_to_floats(series) for _, series in table.items()], 1
    )
    uniform_sample = values[is_uniform]
    step = len(uniform_sample) // NUM_QUANTILE_SAMPLE_ROWS + 1
    reference = uniform_sample[::step]
    low, high = pd.DataFrame(reference).quantile([0.01, 0.99]).to_numpy()
    standard_deviation = pd.DataFrame(reference.clip(low, high)).std()
    groups = pd.DataFrame(values.clip(low, high)).groupby(sample.labels)
    clusters = range(len(sample.cluster_sizes))
    means, counts = (
        groups.mean().reindex(clusters),
        groups.count().reindex(clusters),
    )
    weights = means.notna().mul(sample.cluster_sizes, axis=0)
    overall_mean = (means * weights).sum() / weights.sum()
    effect = (means - overall_mean) / standard_deviation.where(high > low)
    is_significant = effect**2 * counts / 2 > np.log(
        test_count / SIGNIFICANCE_LEVEL
    )
    return effect.where(
        is_significant & (effect.abs() > MIN_EFFECT_SIZE), 0
    ).to_numpy()


def _convert_to_floats(series: pd.Series) -> np.ndarray:
    if series.dtype.kind == 'M':
        epoch = pd.Timestamp(0, unit='s', tz=series.dt.tz)
        series = (series - epoch).dt.total_seconds()
    values = series.to_numpy(float, na_value=np.nan)
    return values.clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)


def _format_date(seconds: float) -> str:
    return str(np.datetime64(int(seconds), 's').astype('datetime64[D]'))
