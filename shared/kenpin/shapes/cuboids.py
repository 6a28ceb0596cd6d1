"""Exact geometry of freely rotated cuboids, in batches. A row is centre (3), size (3) and an xyzw quaternion (4)."""

from collections.abc import Iterable
from itertools import permutations, product

import numpy as np

from kenpin.shapes.arrays import Bools, Floats, Ints
from kenpin.shapes.outlines import Cuboid

_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))
# The corners of each face, anticlockwise as seen from outside.
_FACES = np.array([[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]])
_SIGNED_AXES = np.array([np.diag(s)[list(p)] for s in product((1, -1), repeat=3) for p in permutations(range(3))])
_SYMMETRIES = _SIGNED_AXES[np.linalg.det(_SIGNED_AXES) > 0]
_BATCH = 1024  # pairs whose faces fit in the processor's cache


def cuboid_rows(cuboids: Iterable[Cuboid]) -> Floats:
    return np.array([(*c.center, *c.size, *c.rotation) for c in cuboids], dtype=float).reshape(-1, 10)


def cuboid_volume(rows: Floats) -> Floats:
    return rows[:, 3] * rows[:, 4] * rows[:, 5]


def cuboid_corners(rows: Floats) -> Floats:
    """The (n, 8, 3) corners."""
    corners: Floats = rows[:, None, :3] + (_CORNERS * rows[:, None, 3:6]) @ _rotations(rows).mT
    return corners


def cuboid_iou(a: Floats, b: Floats) -> Floats:
    """IoU of the volumes of each row of `a` and the same row of `b`."""
    shared = np.zeros(len(a))
    for start in range(0, len(a), _BATCH):
        batch = slice(start, start + _BATCH)
        shared[batch] = _shared_volume(a[batch], b[batch])
    union = cuboid_volume(a) + cuboid_volume(b) - shared
    iou: Floats = np.divide(shared, union, out=np.zeros(len(a)), where=union > 0)
    return np.where((a == b).all(axis=1) & (union > 0), 1.0, iou.clip(0, 1))


def fuse_cuboids(rows: Floats) -> Cuboid:
    """The median centre and size, and the mean rotation."""
    from scipy.spatial.transform import Rotation

    # One cuboid can be written with its axes in 24 ways. Rewrite each in the way nearest to the first's.
    rotations = _rotations(rows)
    nearest = _SYMMETRIES[np.einsum("ij,nik,skj->ns", rotations[0], rotations, _SYMMETRIES).argmax(axis=1)]
    size = np.median(np.einsum("nk,nkj->nj", rows[:, 3:6], np.abs(nearest)), axis=0)
    x, y, z, w = Rotation.from_matrix(rotations @ nearest).mean().as_quat().tolist()
    return Cuboid(tuple(np.median(rows[:, :3], axis=0).tolist()), tuple(size.tolist()), (x, y, z, w))


def _rotations(rows: Floats) -> Floats:
    x, y, z, w = (rows[:, 6:] / np.linalg.norm(rows[:, 6:], axis=1, keepdims=True)).T
    halves = [
        [0.5 - y * y - z * z, x * y - z * w, x * z + y * w],
        [x * y + z * w, 0.5 - x * x - z * z, y * z - x * w],
        [x * z - y * w, y * z + x * w, 0.5 - x * x - y * y],
    ]
    matrices: Floats = 2 * np.array(halves).transpose(2, 0, 1)
    return matrices


def _shared_volume(a: Floats, b: Floats) -> Floats:
    """By the divergence theorem, in the frame where `a` is the cube [-1/2, 1/2]³.

    The field (clamp(x), 0, 0), taken as zero outside the cube's shadow along x, has divergence 1 inside the cube and
    0 elsewhere, so its flux through b's faces is the shared volume. The cube's own faces never enter, and so faces
    that nearly coincide need no tolerance.
    """
    relative = b.copy()
    relative[:, :3] -= a[:, :3]
    corners = cuboid_corners(relative) @ _rotations(a) / np.where(a[:, None, 3:6] > 0, a[:, None, 3:6], 1)
    points = np.ascontiguousarray(corners[:, _FACES].reshape(-1, 3).T)
    face = np.arange(points.shape[1]) // 4
    for axis, side in product((1, 2), (1, -1)):
        points, face = _clip(points, face, 0.5 - side * points[axis])
    flux = np.zeros(len(a))
    for wall, sign in ((-0.5, 1), (0.5, -1)):  # clamp(x) is the difference of two ramps
        points, face = _clip(points, face, points[0] - wall)
        following, first = _neighbours(face)
        apex, after = points.take(first, axis=1), points.take(following, axis=1)
        u, v = points - apex, after - apex
        prisms = (u[1] * v[2] - u[2] * v[1]) / 2 * ((apex[0] + points[0] + after[0]) / 3 - wall)
        flux += sign * np.bincount(face // 6, prisms, len(a))
    return np.where(flux > 1e-14, flux, 0) * cuboid_volume(a)


def _clip(points: Floats, face: Ints, depth: Floats) -> tuple[Floats, Ints]:
    """The part of every face where `depth` is not negative (Sutherland-Hodgman)."""
    following, _ = _neighbours(face)
    inside = depth >= 0
    emitted = np.flatnonzero(np.stack([inside, inside != inside[following]], axis=1))
    source, crossings = emitted >> 1, np.flatnonzero(emitted & 1)
    clipped = points.take(source, axis=1)
    start = source[crossings]
    end = following[start]
    clipped[:, crossings] += (points[:, end] - points[:, start]) * (depth[start] / (depth[start] - depth[end]))
    return clipped, face[source]


def _neighbours(face: Ints) -> tuple[Ints, Ints]:
    """For each point, the next one round its face, and the face's first."""
    begins: Bools = np.diff(face, prepend=-1) != 0
    first = np.flatnonzero(begins)[np.cumsum(begins) - 1]
    return np.where(np.roll(begins, -1), first, np.arange(1, len(face) + 1)), first
