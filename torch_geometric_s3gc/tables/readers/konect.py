"""Interprets the header of a KONECT edge list, such as ``% bip unweighted``."""

from dataclasses import replace

from ..options import ReadOptions
from .files import InputFile


def apply_konect_header(
    file: InputFile, column_count: int, options: ReadOptions
) -> ReadOptions:
    """Returns ``options`` with the declarations of the header as defaults. The
    columns are the source, the target, the weight and a timestamp."""
    with file.open_text() as stream:
        keywords = stream.readline(200).lower().replace('%', ' ').split()
    is_weighted = column_count > 2 and 'unweighted' not in keywords
    defaults = {
        'source': 1,
        'target': 2,
        'weight': 3 if is_weighted else 'none',
        'header': False,
        'bipartite': 'bip' in keywords,
    }
    return replace(
        options,
        **{  # type: ignore[arg-type]
            name: value
            for name, value in defaults.items()
            if getattr(options, name) is None
        },
    )
