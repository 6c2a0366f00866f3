"""Prints log messages and diagnostics to stderr."""

import os
import sys


def is_main_process() -> bool:
    """Whether this is the only process, or rank 0. ``RANK`` alone is ignored,
    since other programs set it too."""
    is_distributed = int(os.environ.get('WORLD_SIZE', 1)) > 1
    return not is_distributed or int(os.environ.get('RANK', 0)) == 0


def log_messages(*messages: str) -> None:
    """Prints one line per message, in the main process only."""
    if is_main_process():
        for message in messages:
            print(_escape_control_characters(message), file=sys.stderr)


def print_diagnostic(severity: str, message: str) -> None:
    """Prints an error or a warning as one line, in any process."""
    line = _escape_control_characters(' '.join(message.split()))
    print(f's3gc: {severity}: {line}', file=sys.stderr)


def _escape_control_characters(text: str) -> str:
    """Prevents ids and column names from injecting terminal sequences."""
    return ''.join(
        character if character.isprintable() else repr(character)[1:-1]
        for character in text
    )
