"""The keyword arguments of ``read_graph``, which are also CLI flags."""

import codecs
from collections.abc import Mapping
from dataclasses import dataclass

ColumnSelector = str | int | None

# In order of precedence, for delimiters that fit a file equally well.
DELIMITERS = {
    'tab': '\t',
    'semicolon': ';',
    'comma': ',',
    'pipe': '|',
    'space': ' ',
}
DECIMAL_SEPARATORS = {'point': '.', 'comma': ','}
YES_NO = {'yes': True, 'no': False}
# How the rows and columns of a table of any file format represent a graph.
TABLE_LAYOUTS = ('edgelist', 'adjacency', 'incidence', 'edge-index', 'adjlist')
FILE_FORMATS = (
    'csv',
    'parquet',
    'xlsx',
    'konect',
    'sif',
    'mtx',
    'pajek',
    'graphml',
    'gml',
    'gexf',
    'json',
)


@dataclass(frozen=True)
class ReadOptions:
    """See :func:`read_graph`. Keywords such as ``'yes'`` and ``'comma'`` are
    replaced by the values that they denote."""

    source: ColumnSelector = None
    target: ColumnSelector = None
    weight: ColumnSelector = None
    id: ColumnSelector = None
    label: ColumnSelector = None
    header: bool | None = None
    nodes_header: bool | None = None
    delimiter: str | None = None
    nodes_delimiter: str | None = None
    decimal: str | None = None
    encoding: str = 'utf-8'
    exact_ids: bool = False
    format: str | None = None
    bipartite: bool | None = None
    sheet: str | None = None
    nodes_sheet: str | None = None

    def __post_init__(self) -> None:
        for name in 'header', 'nodes_header', 'bipartite':
            self._resolve_choice(name, YES_NO)
        for name in 'delimiter', 'nodes_delimiter':
            self._resolve_choice(name, DELIMITERS)
        self._resolve_choice('decimal', DECIMAL_SEPARATORS)
        formats = TABLE_LAYOUTS + FILE_FORMATS
        self._resolve_choice('format', dict(zip(formats, formats)))
        try:
            codecs.lookup(self.encoding)
        except LookupError:
            raise ValueError(
                f'{format_option("encoding")} must be the name of an encoding '
                f'(got {self.encoding!r})'
            ) from None

    @property
    def ignores_weights(self) -> bool:
        return self.weight is False or self.weight == 'none'

    def _resolve_choice(self, name: str, choices: Mapping[str, object]) -> None:
        value = getattr(self, name)
        if value not in (None, *choices, *choices.values()):
            raise ValueError(
                f'{format_option(name)} must be one of {", ".join(choices)} '
                f'(got {value!r})'
            )
        object.__setattr__(self, name, choices.get(value, value))


def format_option(name: str, *values: object) -> str:
    """Formats the field ``name`` of :class:`ReadOptions` for a message, as a
    flag and as a parameter. ``values`` are alternatives, as in
    ``--weight 3 or --weight none (weight=3 or weight='none')``."""
    flag = name.replace('_', '-')
    if not values:
        return f'--{flag} ({name}=)'
    flags = [
        f'--{flag} {value}'
        if not isinstance(value, bool)
        else f'--{"" if value else "no-"}{flag}'
        for value in values
    ]
    parameters = [f'{name}={value!r}' for value in values]
    return f'{" or ".join(flags)} ({" or ".join(parameters)})'


ENDPOINT_OPTIONS = '--source and --target (source=, target=)'
