"""Encodes the columns of a DataFrame as node features."""

from .column_encoder import ColumnEncoder
from .tokenizer import words

__all__ = ['ColumnEncoder', 'words']
