"""Placement of per-node matrices across ranks, devices, memory and disk."""

from .checkpoint import Checkpoint
from .communicator import Communicator
from .devices import DevicePlacement
from .workspace import Workspace

__all__ = ['Checkpoint', 'Communicator', 'DevicePlacement', 'Workspace']
