"""The node positions in the input."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..columns import ColumnEncoder
from ..columns.validation import get_columns_by_name
from ..data.conversion import as_tensor
from ..utils.text import match_column_name

COORDINATE_COLUMNS = (
    ('longitude', 'latitude'),
    ('lon', 'lat'),
    ('lng', 'lat'),
    ('long', 'lat'),
    ('x', 'y'),
)
SECTION_SPACING = 1.08  # Relative to the extent of the largest section.


class NodePositions(NamedTuple):
    """Coordinates of shape ``[num_nodes, 2]``, their description, and the
    section of each node if sections have separate coordinate systems."""

    coordinates: np.ndarray
    source: str
    sections: np.ndarray | None = None

    @classmethod
    def from_array(
        cls, positions: Any, sections: Any = None
    ) -> 'NodePositions | None':
        """Uses the first two columns of ``positions``, if there are two."""
        if np.ndim(positions) != 2 or positions.shape[1] < 2:
            return None
        coordinates = as_tensor('pos', positions)[:, :2].detach().cpu()
        if hasattr(sections, 'cpu'):
            sections = sections.cpu().numpy()
        return cls(coordinates.double().numpy(), 'their positions', sections)

    @classmethod
    def from_table(
        cls, table: pd.DataFrame, encoder: ColumnEncoder
    ) -> 'NodePositions | None':
        """Uses the first pair of numeric columns in COORDINATE_COLUMNS."""
        specs = {
            spec.name: spec for spec in encoder.columns if spec.use == 'number'
        }
        for pair in COORDINATE_COLUMNS:
            x, y = (match_column_name(name, specs) for name in pair)
            if x and y:
                columns = get_columns_by_name(table)
                coordinates = [
                    specs[name].convert_to_array(columns[name])
                    for name in (x, y)
                ]
                return cls(np.stack(coordinates, 1), f'their {x} and {y}')
        return None

    def select_nodes(self, nodes: np.ndarray) -> 'NodePositions':
        sections = None if self.sections is None else self.sections[nodes]
        return NodePositions(self.coordinates[nodes], self.source, sections)

    def compute_points(self) -> np.ndarray:
        """Returns the coordinates, with the sections arranged in a grid."""
        points = self.coordinates.astype(float)
        if self.sections is None:
            return points
        codes, sections = pd.factorize(
            self.sections, sort=True, use_na_sentinel=False
        )
        frame = pd.DataFrame(np.where(np.isfinite(points), points, np.nan))
        frame -= frame.groupby(codes).transform('min')
        row, column = divmod(codes, math.ceil(math.sqrt(len(sections))))
        spacing = SECTION_SPACING * frame.max().to_numpy()
        return frame.to_numpy() + np.c_[column, -row] * spacing
