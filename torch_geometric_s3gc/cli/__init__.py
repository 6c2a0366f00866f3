"""The ``s3gc`` command."""

import atexit
import gc
import importlib
import sys
import warnings
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from .messages import print_diagnostic
from .parser import build_parser


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command, and returns its exit status."""
    args = build_parser().parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            # Importing PyG triggers it, in layers that the command never uses.
            warnings.filterwarnings('ignore', '`torch.jit.script`')
            getattr(_import_commands(), f'run_{args.command}')(args)
    except (ImportError, MemoryError, OSError, ValueError) as error:
        print_diagnostic('error', str(error) or type(error).__name__)
        return 1
    except KeyboardInterrupt:
        print_diagnostic('error', 'interrupted')
        return 130
    return 0


def _import_commands() -> ModuleType:
    """Imports torch and PyG, which ``--help`` does not need.

    They create many objects that live until exit. Unless those are
    frozen, the garbage collector traverses them many times.
    """
    name = f'{__name__}.commands'
    if 'torch' in sys.modules or not gc.isenabled():  # Inside another program.
        return importlib.import_module(name)
    gc.disable()
    try:
        return importlib.import_module(name)
    finally:
        gc.freeze()
        gc.enable()
        # Triton reports frozen objects as leaks when the interpreter exits.
        atexit.register(gc.unfreeze)


def _show_warning(message: Any, *_: Any, **__: Any) -> None:
    print_diagnostic('warning', str(message))
