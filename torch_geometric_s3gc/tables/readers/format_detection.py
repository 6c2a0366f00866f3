"""Detects the format of a file from its signature, first lines and suffix."""

import re

from .files import InputFile
from .neighbor_lists import is_adjacency_list

HEAD_BYTES = 2**16
PARQUET_SIGNATURE = b'PAR1\x15'

# Patterns for the first bytes, after decompression.
BINARY_SIGNATURES = {
    re.escape(PARQUET_SIGNATURE): 'parquet',
    rb'\x93NUMPY': 'npy',
}
UNSUPPORTED_BINARY_SIGNATURES = {
    rb'\x80[\x02-\x05]': 'a pickle, which is never loaded',
    rb'\xd0\xcf\x11\xe0': 'an Excel 97-2003 workbook (.xls)',
    rb'\x89HDF\r\n': 'an HDF5 file',
    rb'MATLAB \d\.\d MAT-file': 'a MATLAB file',
    rb'ARROW1\0|FEA1\0': 'an Arrow or Feather file',
    rb'SQLite format 3\0': 'an SQLite database',
    rb'(RD[AX]\d\n)?X\n\0': 'an R data file',
    rb'%PDF-': 'a PDF document',
    rb'(?s).{257}ustar[\0 ][0 ]': 'a tar archive',
    rb'7z\xbc\xaf|Rar!\x1a': 'a 7z or RAR archive',
    rb'\x04\x22\x4d\x18': 'an LZ4 file',
}
# Patterns for the name of a member of a zip archive.
ARCHIVE_MEMBERS = {r'xl/workbook\.xml': 'xlsx', r'[^/]*\.npy': 'npz'}
UNSUPPORTED_ARCHIVE_MEMBERS = {
    r'.*/data\.pkl': 'a PyTorch pickle, which is never loaded',
    r'content\.xml': 'an OpenDocument spreadsheet (.ods)',
    r'xl/workbook\.bin': 'a binary Excel workbook (.xlsb)',
}

_COMMENTS = r'(?:\s*+[#%][^\n]*+\n)*+\s*+'
_XML_ROOT = r'\s*(?:<[?!](?:--(?s:.*?)--|[^>]*)>\s*)*+<(?:\w+:)?'
_GML_PAIRS = r'(?:\w+\s+(?:"[^"]*"|[^\s\[]+)\s+){0,8}'
# Case-insensitive patterns for the start of the text.
TEXT_SIGNATURES = {
    r'\s*%+\s*MatrixMarket\s': 'mtx',
    r'%\s*(sym|asym|bip)\s+\w+[ \t]*\n': 'konect',
    _COMMENTS + r'\*(vertices\s+\d|network\b)': 'pajek',
    _XML_ROOT + r'graphml\b': 'graphml',
    _XML_ROOT + r'gexf\b': 'gexf',
    _COMMENTS + _GML_PAIRS + r'graph\s*\[': 'gml',
    r'\s*(\[\s*)?\{\s*"': 'json',
    r'#[^\n]*\n# GMT [^\n]*\n#': 'adjlist',  # The header that NetworkX writes.
    _COMMENTS + r"[^\n{]+[ \t,;|]\{('[^\n]*)?\}[ \t]*(\n|$)": (
        'networkx-edgelist'
    ),
}
UNSUPPORTED_TEXT_SIGNATURES = {
    r'\s*(/[/*][^\n]*\n\s*)*(strict\s+)?(di)?graph\b[^\n,]*\s*\{': (
        'a Graphviz DOT file'
    ),
    r'\s*nodedef>': 'a GDF file',
    r'\s*dl[\s,]+(n|nr|format)\s*=': 'a UCINET DL file',
    r'\s*\*node data': 'a VNA file',
    r'(c\b[^\n]*\n\s*)*+p (edge|col|sp|max|min|tw) \d+ \d+': 'a DIMACS file',
    _COMMENTS + r'LEDA\.GRAPH': 'a LEDA file',
    r'\s*\(tlp\s': 'a Tulip file',
    r'>>(di)?(graph|sparse)6<<': 'a graph6 or sparse6 file',
    r'\s*@(prefix|base)\s': 'an RDF Turtle file',
    r'\s*<(!doctype\s+)?html[\s>]': 'an HTML page',
    r'\s*<\?xml\s|\s*<\w+\s[^>]*xmlns': 'XML other than GraphML and GEXF',
    r'\s*\[?\s*[(\[][^\n()\[\]]+,[^\n()\[\]]+[)\]](,?\n|,\s*[(\[])': (
        'a list of Python tuples or JSON arrays'
    ),
    r'version https://git-lfs': 'a Git LFS pointer, without the data',
}
SUFFIXES = {
    '.parquet': 'parquet',
    '.npy': 'npy',
    '.npz': 'npz',
    '.mtx': 'mtx',
    '.graphml': 'graphml',
    '.gml': 'gml',
    '.gexf': 'gexf',
    '.json': 'json',
    '.sif': 'sif',
    '.adjlist': 'adjlist',
}
UNSUPPORTED_SUFFIXES = {
    '.lgl': 'an LGL file',
    '.metis': 'a METIS file',
    '.tgf': 'a Trivial Graph Format file',
    '.g6': 'a graph6 file',
    '.s6': 'a sparse6 file',
    '.nt': 'an RDF N-Triples file',
    '.gmt': 'a GMT gene set file',
    '.yaml': 'a YAML file',
    '.yml': 'a YAML file',
}


def detect_format(file: InputFile, is_table: bool = False) -> str:
    """Returns an element of ``FILE_FORMATS``, or ``'adjlist'``,
    ``'networkx-edgelist'``, ``'npy'`` or ``'npz'``. Raises a
    :class:`ValueError` that names a recognized but unsupported format.

    With ``is_table``, text is never detected as a graph file format.
    """
    if file.path.is_dir():
        return 'parquet'
    members = file.list_archive_members()
    for member in members if len(members) > 1 or file.suffix == '.npz' else ():
        if file_format := _match_signature(ARCHIVE_MEMBERS, member):
            return file_format
        _raise_if_unsupported(
            file, _match_signature(UNSUPPORTED_ARCHIVE_MEMBERS, member)
        )

    head = file.read_bytes(HEAD_BYTES)
    if file_format := _match_signature(BINARY_SIGNATURES, head):
        return file_format
    _raise_if_unsupported(
        file, _match_signature(UNSUPPORTED_BINARY_SIGNATURES, head)
    )

    text = head.decode(file.encoding, 'replace').removeprefix('\ufeff')
    text = re.sub('\r\n?', '\n', text)
    file_format = _match_signature(TEXT_SIGNATURES, text, re.IGNORECASE)
    file_format = file_format or SUFFIXES.get(file.suffix)
    if is_table:
        is_tabular = file_format in ('parquet', 'json', 'networkx-edgelist')
        return str(file_format) if is_tabular else 'csv'
    if file_format is None:
        description = _match_signature(
            UNSUPPORTED_TEXT_SIGNATURES, text, re.IGNORECASE
        )
        _raise_if_unsupported(
            file, description or UNSUPPORTED_SUFFIXES.get(file.suffix)
        )
    return file_format or ('adjlist' if is_adjacency_list(text) else 'csv')


def _match_signature[T: (str, bytes)](
    signatures: dict[T, str], content: T, flags: int = 0
) -> str | None:
    for pattern, name in signatures.items():
        if re.match(pattern, content, flags):
            return name
    return None


def _raise_if_unsupported(file: InputFile, description: str | None) -> None:
    if description is not None:
        raise ValueError(
            f'{file.name} has an unsupported format: it is {description}. '
            f'Convert it to CSV, Parquet or GraphML'
        )
