"""Values as a VTK unstructured grid: cells for a grid, and a vertex for each row of a table."""

import html
from pathlib import Path

import numpy as np

from pdedsl.errors import InputError
from pdedsl.problem.regions import in_domain
from pdedsl.storage.export.places import listed
from pdedsl.storage.export.values import Values

_SQUARE = [(0, 0), (1, 0), (1, 1), (0, 1)]
# By dimension: the kind of cell, and its corners in VTK's order.
_CELLS: dict[int, tuple[str, list[tuple[int, ...]]]] = {
    1: ("line", [(0,), (1,)]),
    2: ("quad", [*_SQUARE]),
    3: ("hexahedron", [(*corner, level) for level in (0, 1) for corner in _SQUARE]),
}


def write_vtu(values: Values, path: Path) -> None:
    import meshio

    if not values.inside.any():
        raise InputError("no point lies in the domain, so a .vtu file would show nothing")
    # A table keeps all of its rows, so that the file lines up with it.
    kept = values.inside if values.is_grid else np.ones_like(values.inside)
    positions = _in_three_columns(values.points[..., _shown_axes(values)][kept])
    cells = _grid_cells(values) if values.is_grid else ("vertex", np.arange(len(positions), dtype=np.int32)[:, None])
    # ParaView draws arrows and streamlines only for three components.
    data = {_attribute(name): array[kept] for name, array in values.arrays.items()}
    data = {name: _in_three_columns(array) if array.shape[1:] == (2,) else array for name, array in data.items()}
    meshio.vtu.write(path, meshio.Mesh(positions, [cells], data), compression=None, header_type="UInt64")


def _shown_axes(values: Values) -> list[int]:
    """Space keeps its place if it can, so that a slice lies where it was cut. Time takes an axis that is left."""
    flat = values.points.reshape(-1, values.points.shape[-1])
    varying = np.flatnonzero((flat != flat[0]).any(0)).tolist()
    if values.is_grid and len(varying) > 3:
        raise InputError(
            f"a .vtu grid has at most 3 axes, and this one is over {listed(values.problem, varying)}; "
            "take a slice with --fix NAME=VALUE, or write .npz"
        )
    with_space = sorted({*varying, *range(len(values.problem.space))})
    return with_space if len(with_space) <= 3 else varying[:3]


def _grid_cells(values: Values) -> tuple[str, np.ndarray]:
    """Those whose corners and centre are inside: a hole can have a whole cell's corners on its boundary."""
    kind, corners = _CELLS[len(values.layout)]
    whole = np.all([_at_corner(values.inside, corner) for corner in corners], 0)
    centres = (_at_corner(values.points, min(corners)) + _at_corner(values.points, max(corners))) / 2
    whole[whole] = in_domain(values.problem, centres[whole])
    if not whole.any():
        raise InputError("no cell of this grid lies wholly in the domain; use a finer one")
    numbers = values.inside.cumsum(dtype=np.int32).reshape(values.layout) - 1
    return kind, np.stack([_at_corner(numbers, corner)[whole] for corner in corners], -1)


def _at_corner(array: np.ndarray, corner: tuple[int, ...]) -> np.ndarray:
    """From an entry for each point of the grid to that at one corner of each cell."""
    return array[tuple(slice(1, None) if is_far else slice(-1) for is_far in corner)]


def _in_three_columns(array: np.ndarray) -> np.ndarray:
    return np.pad(array, [(0, 0), (0, 3 - array.shape[1])])


def _attribute(name: str) -> str:
    """meshio puts a name into the XML as it stands, in the locale's encoding."""
    return html.escape(name).encode("ascii", "xmlcharrefreplace").decode()
