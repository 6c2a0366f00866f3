"""Scales raw feature columns to comparable ranges."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .. import ops
from ..data.csr import Csr
from ..data.features import Features
from ..utils.reductions import compute_row_medians, sum_by_index
from ..utils.sampling import sample_rows

MAX_SCALER_ROWS = 8192
MIN_BAG_COLUMNS = 16
MAX_COLUMN_SCALE = 3.0  # Relative to the median column.
MAX_DEVIATIONS = 5.0  # In standard deviations.
MAX_SAME_UNIT_RATIO = 3.0  # Of the 90th to the 10th percentile of scales.
MIN_PRINCIPAL_COMPONENTS = 8  # Fewer columns can be sorted by chance.
MIN_SORTED_PAIR_FRACTION = 0.95
MAX_COMPONENT_CORRELATION = 0.1  # The mean absolute value over all pairs.


@dataclass(frozen=True)
class TfidfScaler:
    """Scales mostly zero rows, such as word counts, to unit norm. Counts are
    first weighted by TF-IDF."""

    has_counts: bool
    weight: Tensor

    @classmethod
    def fit(cls, x: Features) -> 'TfidfScaler':
        value = x.values() if isinstance(x, Csr) else x
        nonzero_count = _sum_columns(x, value.sign().abs_())
        low, high = value.aminmax() if value.numel() else (0, 0)
        if low >= 0 and high < 2**24 and not value.frac().any():
            return cls(True, ((1 + x.shape[0]) / (1 + nonzero_count)).log() + 1)
        scale = _sum_columns(x, value.abs()) / nonzero_count
        min_scale = MAX_COLUMN_SCALE * scale.nanmedian()
        return cls(False, _invert_scale(scale.clamp(min=min_scale)))

    def __call__(self, x: Features) -> Features:
        value = x.values() if isinstance(x, Csr) else x
        if self.has_counts and value.numel() and value.max() > 1:
            value = value.clamp(min=1).log_().add_(value.clamp(max=1))
        if not isinstance(x, Csr):
            return ops.normalize_rows(value * self.weight)
        value = value * self.weight.index_select(0, x.col)
        norm = x.with_values(value.square()).sum_rows().sqrt_()
        norm.clamp_(min=1e-20)
        return x.with_values(
            value.div_(norm.index_select(0, x.get_row_indices()))
        )


@dataclass(frozen=True)
class ClippedStandardScaler:
    """Centers measurements or embeddings, and clips their outliers.

    Columns of different scales are standardized. Columns of similar scales are
    assumed to have one unit, as in an embedding, and keep their relative scale.
    So do principal components, since standardizing would amplify the weakest.
    """

    center: Tensor
    weight: Tensor
    limit: Tensor

    @classmethod
    def fit(
        cls, x: Features, generator: torch.Generator
    ) -> 'ClippedStandardScaler':
        sample = (
            sample_rows(x.to_dense(), MAX_SCALER_ROWS, generator)
            .t()
            .contiguous()
            .double()
        )
        center = compute_row_medians(sample)
        deviation = (sample - center[:, None]).abs()
        # The median absolute deviation is robust to outliers. It excludes zero
        # deviations, which dominate in a binary column.
        median_deviation = compute_row_medians(
            torch.where(deviation > 0, deviation, torch.nan)
        )
        limit = 1.5 * MAX_DEVIATIONS * median_deviation.nan_to_num(0)[:, None]
        std = (
            (sample - center[:, None]).clamp(-limit, limit).std(1, correction=0)
        )
        unit = torch.where(std > 0, std, torch.nan)
        low, median_unit, high = unit.nanquantile(
            unit.new_tensor([0.1, 0.5, 0.9])
        )
        if high <= MAX_SAME_UNIT_RATIO * low or _are_principal_components(
            sample
        ):
            unit = (unit / MAX_COLUMN_SCALE).maximum(median_unit)
        weight = _invert_scale(unit)
        limit = MAX_DEVIATIONS * std * weight
        return cls(center.float(), weight.float(), limit.float())

    def __call__(self, x: Features) -> Tensor:
        scaled = (x.to_dense() - self.center).mul_(self.weight)
        return scaled.clamp_(-self.limit, self.limit)


@dataclass(frozen=True)
class IdentityScaler:
    """For features that are already scaled."""

    def __call__(self, x: Features) -> Features:
        return x if isinstance(x, Csr) else x.clone()


Scaler = TfidfScaler | ClippedStandardScaler | IdentityScaler


def fit_scaler(x: Features, generator: torch.Generator) -> Scaler:
    if x.shape[1] >= MIN_BAG_COLUMNS:
        sample = None if isinstance(x, Csr) else sample_rows(x, 1024, generator)
        if sample is None or 2 * sample.count_nonzero() <= sample.numel():
            return TfidfScaler.fit(x)
    return ClippedStandardScaler.fit(x, generator)


def _are_principal_components(columns: Tensor) -> bool:
    """Returns whether the rows of ``columns`` are uncorrelated and sorted by
    descending variance, up to sampling error."""
    count = len(columns)
    if count < MIN_PRINCIPAL_COMPONENTS:
        return False
    pair_count = count * (count - 1) / 2
    variance = columns.var(1, correction=0)
    sorted_pair_count = (variance[:, None] > variance).triu(1).sum()
    if sorted_pair_count < MIN_SORTED_PAIR_FRACTION * pair_count:
        return False
    total = columns.corrcoef().nan_to_num(0).triu(1).abs().sum()
    return bool(total < MAX_COMPONENT_CORRELATION * pair_count)


def _invert_scale(scale: Tensor) -> Tensor:
    """Returns ``1 / scale``, or 0 for a column that is constant in float32."""
    return torch.where(scale > 1e-36, 1 / scale, 0)


def _sum_columns(x: Features, value: Tensor) -> Tensor:
    if isinstance(x, Csr):
        return sum_by_index(x.col, value, x.num_cols).float()
    return value.sum(0)
