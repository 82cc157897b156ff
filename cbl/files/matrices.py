"""Matrix Market and MATLAB files."""

import io
import re
import struct
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
lazy from loky import BrokenProcessPool, ProcessPoolExecutor
lazy from scipy.io import loadmat

from cbl.files.graph import Graph, check_nodes
from cbl.files.opening import check_size, read_bytes, read_text
from cbl.files.rows import MOST_MEGABYTES
from cbl.names import listed

_BANNER = re.compile(
    r"\s*%+matrixmarket\s+matrix\s+(coordinate|array)\s+(?:unsigned-)?"
    r"(pattern|integer|real|double|complex)\s+(general|symmetric|skew-symmetric|hermitian)"
    r".*\n(?:[ \t]*(?:%.*)?\n)*[ \t]*(\d+)[ \t]+(\d+)[ \t]*(\d*)[ \t]*$",
    re.IGNORECASE | re.MULTILINE,
)
_NOT_MATLAB = (
    "this is not a whole MATLAB file of version 7 or earlier: save it with -v7 or, for a matrix "
    "in text, pass format='matrix' (--format)"
)
_MAT_HEADER, _MAT_COMPRESSED = 128, 15


def read_matrix_market(file: Path, encoding: str | None) -> Graph:
    """SciPy's `mmread` ends the process on some files, and misreads Fortran's 7.5D-01."""
    text = read_text(file, MOST_MEGABYTES, encoding)
    if not (found := _BANNER.match(text)):
        raise ValueError(
            "Matrix Market starts with a line such as '%%MatrixMarket matrix coordinate pattern "
            "symmetric', and then the sizes. To read an edge list below a line of counts, "
            "pass format='edges', header=True (--format edges --header)"
        )
    layout, field, symmetry, rows, columns, stated = map(str.lower, found.groups())
    if (n := int(rows)) != int(columns):
        raise ValueError(f"the matrix must be square, got shape ({rows}, {columns})")
    check_nodes(n)
    body = io.StringIO(text[found.end() :].lower().replace("d", "e"))
    try:
        with warnings.catch_warnings(action="ignore"):  # that there are no entries
            entries = np.loadtxt(body, comments="%", ndmin=2)
    except ValueError as error:
        cause = str(error).partition(";")[0]  # without NumPy's advice
        raise ValueError(f"this is not valid Matrix Market: among the entries, {cause}") from None

    gap = {"general": None, "skew-symmetric": 1}.get(symmetry, 0)  # from the diagonal
    in_array = n * n if gap is None else (n - gap) * (n - gap + 1) // 2
    count, indices = (in_array, 0) if layout == "array" else (int(stated or 0), 2)
    width = indices + {"pattern": 0, "complex": 2}.get(field, 1)
    if len(entries) != count or (count and entries.shape[1] != width):
        raise ValueError(
            f"its first lines promise {count:,} entries of {width} numbers, and it has "
            f"{len(entries):,} of {entries.shape[1]}"
        )
    entries = entries.reshape(count, width)
    if layout == "array":  # column by column
        j, i = np.divmod(np.arange(count), n) if gap is None else np.triu_indices(n, gap)
    else:
        ends = entries[:, :2]
        if (bad := ends[(ends < 1) | (ends > n) | (ends != np.floor(ends))]).size:
            raise ValueError(f"an entry has the index {bad[0]:g}, but they run from 1 to {n}")
        i, j = ends.astype(np.int64).T - 1
    given = entries[:, indices:].T
    values = np.hypot(*given) if len(given) == 2 else given[0] if len(given) else np.ones(count)
    matrix = sparse.csr_array((values, (i, j)), shape=(n, n))
    if gap is not None:  # some files list both halves all the same
        matrix = matrix + (matrix.T - matrix.T.multiply(matrix != 0))
    return Graph.of_matrix(matrix)


def read_matlab(file: Path, encoding: str | None) -> Graph:
    """The one square matrix, which may be a field of a struct, as in SuiteSparse."""
    data = read_bytes(file, MOST_MEGABYTES)
    check_size(_unpacked_size(data), MOST_MEGABYTES)
    try:
        with ProcessPoolExecutor(1) as apart:  # `loadmat` ends its process on some damaged files
            return apart.submit(_from_matlab, data).result()
    except BrokenProcessPool:
        raise ValueError(_NOT_MATLAB) from None


def _from_matlab(data: bytes) -> Graph:
    try:
        variables = loadmat(io.BytesIO(data), simplify_cells=True)
    except Exception as error:  # SciPy has no one error for a damaged file
        raise ValueError(f"{_NOT_MATLAB}. SciPy says: {error}") from None
    found = dict(_square_matrices(variables))
    if len(found) != 1:
        names = list(found) or [name for name in variables if not name.startswith("__")]
        raise ValueError(
            f"it holds {len(found)} square matrices, among {listed(names)}: save one alone"
        )
    (matrix,) = found.values()
    check_nodes(matrix.shape[0])
    if sparse.issparse(matrix):
        matrix = matrix.tocsc()
        matrix.check_format(full_check=True)
    return Graph.of_matrix((abs(matrix) if matrix.dtype.kind == "c" else matrix).astype(np.float64))


def _square_matrices(variables: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in variables.items():
        if isinstance(value, dict):
            yield from _square_matrices(value, f"{prefix}{name}.")
        elif (sparse.issparse(value) or isinstance(value, np.ndarray)) and _is_square(value):
            yield prefix + name, value


def _is_square(array: Any) -> bool:
    return array.dtype.kind in "biufc" and array.ndim == 2 and array.shape[0] == array.shape[1] > 1


def _unpacked_size(data: bytes) -> int:
    """Each compressed variable starts with its own size."""
    order = {b"IM": "<", b"MI": ">"}.get(data[_MAT_HEADER - 2 : _MAT_HEADER])
    total, at = len(data), _MAT_HEADER
    while order and at + 8 <= len(data):
        kind, size = struct.unpack_from(f"{order}II", data, at)
        if kind == _MAT_COMPRESSED:
            try:
                tag = zlib.decompressobj().decompress(data[at + 8 : at + 8 + size], 8)
                total += struct.unpack(f"{order}II", tag)[1] - size
            except zlib.error, struct.error:
                raise ValueError(_NOT_MATLAB) from None
        at += 8 + size
    return total
