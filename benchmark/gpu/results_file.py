"""The results file, in Markdown."""

from pathlib import Path

from torch_geometric_s3gc.io.atomic import write_atomically

from ..report import EMPTY_CELL, format_number, format_table
from .timing import Row

LEGEND = (
    'Times are in seconds, for the second of two runs with one seed. NMI is '
    '× 100, and GB is the peak GPU memory, including the input.'
)


class ResultsFile:
    """The results so far. Each addition replaces the file atomically."""

    def __init__(self, path: Path, machine: str) -> None:
        self.path, self.preamble = path, [f'{machine}.', LEGEND]
        self.tables: dict[str, list[Row]] = {}
        self._write_file()

    def add_test_report(self, markers: str, status: int, report: str) -> None:
        outcome = 'passed' if status == 0 else f'NOT passed (status {status})'
        self.preamble.append(f'### Tests, `{markers}`: {outcome}')
        self.preamble.append(f'```text\n{report.strip()}\n```')
        self._write_file()

    def add_rows(self, section: str, name: str, rows: list[Row]) -> None:
        table = self.tables.setdefault(section, [])
        table += [{'Run': name, **row} for row in rows]
        self._write_file()

    def _write_file(self) -> None:
        blocks = list(self.preamble)
        for section, rows in self.tables.items():
            header = list(dict.fromkeys(key for row in rows for key in row))
            lines = (
                [_format_cell(row.get(key)) for key in header] for row in rows
            )
            blocks += [f'### {section}', format_table(header, lines)]
        temporary_path = self.path.with_name(f'{self.path.name}.partial')
        with write_atomically(self.path, temporary_path) as path:
            path.write_text('\n\n'.join(blocks) + '\n', encoding='utf-8')


def _format_cell(value: float | str | None) -> str:
    if value is None:
        return EMPTY_CELL
    return value if isinstance(value, str) else format_number(value)
