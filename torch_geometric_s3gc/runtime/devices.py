"""The devices of a fit."""

from dataclasses import dataclass

import torch

CPU = torch.device('cpu')


@dataclass(frozen=True)
class DevicePlacement:
    """The devices that one rank uses.

    Args:
        storage_device: Holds the graph and the per-node matrices.
        training_device: Runs the training steps. It differs from
            ``storage_device`` if a GPU has enough memory only for a step.
    """

    storage_device: torch.device = CPU
    training_device: torch.device = CPU
