"""Opens input files, which may be compressed or be pipes."""

import bz2
import gzip
import io
import lzma
import os
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from ...utils.text import format_error, format_names, quote_value
from ..options import format_option

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_LINE_BYTES = 2_000_000
MAX_COLUMN_COUNT = 20_000

ZIP_SIGNATURE = b'PK\x03\x04'
DECOMPRESSORS: dict[bytes, Any] = {
    b'\x1f\x8b': gzip.open,
    b'\xfd7zXZ\x00': lzma.open,
    b'\x28\xb5\x2f\xfd': zstd.open,
    **{b'BZh%d1AY&SY' % level: bz2.open for level in range(1, 10)},
}
DECOMPRESSION_ERRORS = (
    EOFError,
    OSError,
    lzma.LZMAError,
    zipfile.BadZipFile,
    zlib.error,
    zstd.ZstdError,
)
COMPRESSION_SUFFIXES = ('.gz', '.bz2', '.xz', '.zst', '.zip')


@dataclass(frozen=True)
class InputFile:
    """A file that can be opened repeatedly, or a directory.

    Attributes:
        path: The path to open. For a pipe, this is a temporary copy.
        file_name: The last component of the path that the user specified.
        encoding: The encoding of its text.
    """

    path: Path
    file_name: str
    encoding: str

    @classmethod
    def from_path(
        cls, path: str | os.PathLike, encoding: str, temporary_directory: Path
    ) -> 'InputFile':
        path = Path(path).expanduser()
        if not path.exists():
            raise FileNotFoundError(f"There is no file '{path}'")
        if path.is_file() or path.is_dir():
            return cls(path, path.name, encoding)
        descriptor, copy_path = tempfile.mkstemp(dir=temporary_directory)
        with path.open('rb') as pipe, open(descriptor, 'wb') as copy:
            shutil.copyfileobj(pipe, copy)
        return cls(Path(copy_path), path.name, encoding)

    @property
    def name(self) -> str:
        """The name for messages."""
        return f"'{self.file_name}'"

    @property
    def suffix(self) -> str:
        """The lowercase suffix, ignoring that of a compression format."""
        path = Path(self.file_name.lower())
        if path.suffix in COMPRESSION_SUFFIXES:
            path = Path(path.stem)
        return path.suffix

    def list_archive_members(self) -> list[str]:
        """Returns the files in a zip archive, without macOS metadata, or an
        empty list for any other file."""
        with self.path.open('rb') as stream:
            if stream.read(4) != ZIP_SIGNATURE:
                return []
        with self._convert_errors(), zipfile.ZipFile(self.path) as archive:
            return [
                member
                for member in archive.namelist()
                if not member.endswith('/') and not member.startswith('__MAC')
            ]

    @contextmanager
    def open_binary(self) -> Iterator[Any]:
        """Yields a stream of the decompressed bytes."""
        if members := self.list_archive_members():
            if len(members) > 1:
                raise ValueError(
                    f'{self.name} is a zip archive of several files: '
                    f'{format_names(members)}. Extract the one to read'
                )
            with (
                self._convert_errors(),
                zipfile.ZipFile(self.path) as archive,
                self._open_member(archive, members[0]) as member_stream,
            ):
                yield member_stream
            return
        with self.path.open('rb') as stream:
            for signature, decompress in DECOMPRESSORS.items():
                if stream.peek(len(signature)).startswith(signature):
                    with self._convert_errors(), decompress(stream) as output:
                        yield output
                    return
            yield stream

    @contextmanager
    def open_text(self) -> Iterator[IO[str]]:
        with (
            self.open_binary() as stream,
            io.TextIOWrapper(stream, self.encoding) as text_stream,
        ):
            try:
                yield text_stream
            except UnicodeError:
                raise self.make_encoding_error() from None

    def read_bytes(self, byte_count: int = -1) -> bytes:
        with self.open_binary() as stream:
            return stream.read(byte_count)

    def read_text(self) -> str:
        with self.open_text() as stream:
            text = stream.read().removeprefix('\ufeff')
        if '\0' in text:
            raise self.make_encoding_error()
        return text

    def make_encoding_error(self) -> ValueError:
        return ValueError(
            f'{self.name} is not {self.encoding} text. Specify its encoding, '
            f'such as {format_option("encoding", "cp1252", "utf-16")}'
        )

    def _open_member(self, archive: zipfile.ZipFile, member: str) -> IO[bytes]:
        try:
            return archive.open(member)
        except RuntimeError:
            raise ValueError(
                f'In {self.name}, {quote_value(member)} is encrypted or uses '
                f'an unsupported compression method. Extract it first'
            ) from None

    @contextmanager
    def _convert_errors(self) -> Iterator[None]:
        try:
            yield
        except DECOMPRESSION_ERRORS as error:
            if getattr(error, 'errno', None):  # From the operating system.
                raise
            raise ValueError(
                f'{self.name} is a truncated or corrupt compressed file: '
                f'{format_error(error)}'
            ) from None


@contextmanager
def convert_parser_errors(file: InputFile, format_name: str) -> Iterator[None]:
    """Raises a :class:`ValueError` that names ``file`` and its format for any
    exception of a parser, since libraries do not document their types."""
    try:
        yield
    except (ImportError, MemoryError):
        raise
    except Exception as error:
        cause = format_error(error)
        if isinstance(error, RecursionError):
            cause = 'it is nested too deeply'
        elif isinstance(error, KeyError):
            cause = f'{cause} is missing or unknown'
        raise ValueError(
            f'{file.name} cannot be read as {format_name}: {cause}'
        ) from None


def check_column_count(table_name: str, column_count: int) -> None:
    if column_count > MAX_COLUMN_COUNT:
        raise ValueError(
            f'{table_name} has {column_count:,} columns, and the limit is '
            f'{MAX_COLUMN_COUNT:,}. Pass wider features as a .npy or .npz '
            f'matrix'
        )
