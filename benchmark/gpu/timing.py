"""Times and profiles calls on a device."""

import time
from collections.abc import Callable
from typing import Any

import torch
from torch.autograd import DeviceType

Row = dict[str, float | str]  # One row of a table, by column title.

TOP_KERNEL_COUNT = 12


def get_synchronized_time(device: torch.device) -> float:
    if device.type == 'cuda':
        torch.cuda.synchronize(device)
    return time.perf_counter()


def measure_seconds(
    function: Callable[[], Any], device: torch.device, repeats: int = 1
) -> float:
    """Returns the mean time of ``repeats`` calls, after one warm-up call."""
    function()
    start = get_synchronized_time(device)
    for _ in range(repeats):
        function()
    return (get_synchronized_time(device) - start) / repeats


def profile_call(function: Callable[[], Any]) -> list[Row]:
    """Returns the launches, the synchronizations and the slowest kernels."""
    with torch.profiler.profile() as profiler:
        function()
    events = profiler.key_averages()
    kernels = [
        event for event in events if event.device_type == DeviceType.CUDA
    ]
    kernels.sort(key=lambda event: -event.device_time_total)
    groups = {
        'All kernels and copies': kernels,
        'Launches': [event for event in events if 'LaunchKernel' in event.key],
        'Synchronizations': [
            event for event in events if 'StreamSynchronize' in event.key
        ],
    }
    for event in kernels[:TOP_KERNEL_COUNT]:
        groups.setdefault(f'`{event.key[:90]}`', []).append(event)
    return [
        {
            'Event': title,
            'Count': str(sum(event.count for event in group)),
            'GPU ms': sum(event.device_time_total for event in group) / 1e3,
            'CPU ms': sum(event.cpu_time_total for event in group) / 1e3,
        }
        for title, group in groups.items()
    ]
