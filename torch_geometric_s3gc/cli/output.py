"""The files of a result directory and of a prediction directory."""

import csv
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd

from ..estimator.s3gc_clustering import S3GCClustering
from ..estimator.serialization import MODEL_FORMAT
from ..io.database import connect
from ..io.output import OutputFormat
from .messages import log_messages
from .summary import FORMAT_NAME, SUMMARY_FILE, is_fit_summary

MODEL_DIRECTORY = 'model'
REPORT_FILE = 'report.html'
EMBEDDINGS_FILE = 'embeddings.npy'
PARQUET_FILE = 'clusters.parquet'
CSV_FILE = 'clusters.csv'
PREDICTION_FILES = (EMBEDDINGS_FILE, PARQUET_FILE, CSV_FILE, SUMMARY_FILE)
DEMO_FILES = ('edges.csv', 'nodes.csv')

# True if a spreadsheet would evaluate the value in column {0} as a formula.
IS_FORMULA_SQL = r"""
    regexp_matches({0}, '^([\t\r]|[\s\pZ]*[-=+@＝＋－＠])')
    AND NOT regexp_full_match({0}, '-\d+(\.\d+)?')
"""


def _list_result_files(directory: Path, summary: dict[str, Any]) -> list[str]:
    if not is_fit_summary(summary):
        return list(PREDICTION_FILES)
    model_files = MODEL_FORMAT.find_files(directory / MODEL_DIRECTORY)
    model_paths = [f'{MODEL_DIRECTORY}/{name}' for name in model_files]
    return [*model_paths, REPORT_FILE, *PREDICTION_FILES]


def _list_prediction_files(_: Path, summary: dict[str, Any]) -> list[str]:
    """A prediction must not replace the rows of the fitted nodes."""
    return [] if is_fit_summary(summary) else list(PREDICTION_FILES)


RESULT_FORMAT = OutputFormat(
    description='result',
    file_names=(
        *(f'{MODEL_DIRECTORY}/{name}' for name in MODEL_FORMAT.file_names),
        REPORT_FILE,
        *PREDICTION_FILES,
    ),
    format_name=FORMAT_NAME,
    list_files=_list_result_files,
)
PREDICTION_FORMAT = OutputFormat(
    'prediction', PREDICTION_FILES, FORMAT_NAME, _list_prediction_files
)
# The demo's input has no manifest, so it is never replaced.
DEMO_FORMAT = OutputFormat('result', DEMO_FILES, FORMAT_NAME, lambda *_: ())


def build_cluster_table(model: S3GCClustering) -> pd.DataFrame:
    """Returns the columns of ``to_frame``, then one for each level."""
    levels = range(len(model.level_n_clusters_))
    return model.to_frame().assign(
        **{f'level_{level}': model.get_labels(level) for level in levels}
    )


def write_node_files(
    directory: Path, node_frame: pd.DataFrame, z: np.ndarray
) -> int:
    """Writes the files that have one row per node. Returns the number of ids
    that were escaped in ``CSV_FILE``."""
    np.save(directory / EMBEDDINGS_FILE, z)
    text_columns = [
        name for name in ('node', 'node_type') if name in node_frame
    ]
    casts = ', '.join(f'{name}::VARCHAR AS {name}' for name in text_columns)
    escapes = ', '.join(
        f"if({IS_FORMULA_SQL.format(name)}, '''' || {name}, {name}) AS {name}"
        for name in text_columns
    )
    try:
        with connect() as connection:
            relation = connection.from_df(node_frame).select(
                f'* REPLACE ({casts})'
            )
            relation.write_parquet(str(directory.absolute() / PARQUET_FILE))
            [(escaped_id_count, has_delimiters)] = relation.aggregate(
                f'count(*) FILTER ({IS_FORMULA_SQL.format("node")}), '
                f'bool_or(regexp_matches(concat({", ".join(text_columns)}), '
                r"'[;\t]'))"
            ).fetchall()
            relation.select(f"""* REPLACE (
                {escapes}, confidence::DECIMAL(5, 4) AS confidence
            )""").write_csv(
                str(directory.absolute() / CSV_FILE),
                header=True,
                # Some spreadsheets also split fields at semicolons and tabs.
                quoting=csv.QUOTE_ALL if has_delimiters else None,
            )
    except duckdb.IOException as error:
        raise OSError(f'Cannot write the result: {error}') from None
    if escaped_id_count:
        log_messages(
            f'{escaped_id_count:,} ids look like formulas, so they have a '
            f'quote prefix in {CSV_FILE}; {PARQUET_FILE} has the exact ids'
        )
    return escaped_id_count
