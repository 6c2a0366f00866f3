"""File and database primitives. This module imports no submodule."""
