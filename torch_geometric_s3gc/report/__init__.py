"""Describes and evaluates a fitted clustering."""

from .description import Description, describe
from .verdict import Verdict

__all__ = ['Description', 'Verdict', 'describe']
