"""The stage callback of a fit, and a progress bar that implements it."""

from typing import Any, Protocol

from tqdm import tqdm

STAGES = (
    'Compressing',
    'Weighting',
    'Diffusing',
    'Training',
    'Embedding',
    'Clustering',
)


class StageCallback(Protocol):
    """Is called when one of ``STAGES`` starts, and after each training step."""

    def __call__(
        self, stage: str, completed: int = 0, total: int = 1
    ) -> None: ...


def ignore_progress(stage: str, completed: int = 0, total: int = 1) -> None:
    """The default :class:`StageCallback`, which does nothing."""


class ProgressBar:
    """A progress bar over ``STAGES``. With ``verbose=None``, it appears only in
    a terminal, after two seconds."""

    def __init__(self, verbose: bool | None) -> None:
        self._bar = None
        if verbose is not False:
            self._bar = tqdm(
                total=len(STAGES),
                bar_format='{desc:13}{percentage:3.0f}%|{bar}| {elapsed}',
                delay=0 if verbose else 2,
                disable=False if verbose else None,
                leave=False,
                miniters=0,
                mininterval=0 if verbose else 0.1,
            )

    def update(self, stage: str, completed: int = 0, total: int = 1) -> None:
        if self._bar is not None and not self._bar.disable:
            self._bar.set_description_str(stage, refresh=False)
            position = STAGES.index(stage) + completed / total
            self._bar.update(position - self._bar.n)

    def __enter__(self) -> 'ProgressBar':
        return self

    def __exit__(self, *_: Any) -> None:
        if self._bar is not None:
            self._bar.close()
