import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.spatial import ConvexHull, HalfspaceIntersection
from scipy.spatial.transform import Rotation

from kenpin.shapes.cuboids import cuboid_iou, cuboid_rows, fuse_cuboids


def row(center=(0, 0, 0), size=(1, 1, 1), turn=(0, 0, 0)):
    return np.array([[*center, *size, *Rotation.from_rotvec(turn).as_quat()]], float)


def random_rows(rng, count, spread=1):
    turns = Rotation.random(count, rng=rng).as_quat()
    return np.hstack([rng.uniform(-spread, spread, (count, 3)), rng.uniform(0.2, 3, (count, 3)), turns])


def half_space_iou(a, b):
    planes = []
    for cuboid in (a, b):
        for axis, side in zip(Rotation.from_quat(cuboid[6:]).as_matrix().T, cuboid[3:6], strict=True):
            planes += [[*normal, -normal @ cuboid[:3] - side / 2] for normal in (axis, -axis)]
    planes = np.array(planes)
    deepest = linprog([0, 0, 0, -1], np.c_[planes[:, :3], np.ones(12)], -planes[:, 3], bounds=(None, None)).x
    shared = ConvexHull(HalfspaceIntersection(planes, deepest[:3]).intersections).volume if deepest[3] > 1e-9 else 0
    return shared / (a[3:6].prod() + b[3:6].prod() - shared)


def test_iou_under_any_rotation_equals_scipys_half_space_intersection():
    rng = np.random.default_rng(0)
    a, b = random_rows(rng, 200), random_rows(rng, 200)
    expected = [half_space_iou(*pair) for pair in zip(a, b, strict=True)]
    assert 0 < expected.count(0) < 100
    assert cuboid_iou(a, b) == pytest.approx(expected, abs=1e-8)
    assert cuboid_iou(b, a) == pytest.approx(expected, abs=1e-8)


def test_cuboids_that_share_the_planes_of_their_faces_are_exact_however_both_are_turned():
    rng = np.random.default_rng(1)
    low, size = rng.integers(0, 3, (2, 3000, 3)), rng.integers(1, 4, (2, 3000, 3))
    shared = ((low + size).min(axis=0) - low.max(axis=0)).clip(0).prod(axis=1)
    turn = Rotation.random(3000, rng=rng)
    a, b = (np.hstack([turn.apply(low[i] + size[i] / 2) + 1000, size[i], turn.as_quat()]) for i in (0, 1))
    assert cuboid_iou(a, b) == pytest.approx(shared / (size.prod(axis=2).sum(axis=0) - shared), abs=1e-10)


@pytest.mark.parametrize("axis", np.eye(3))
def test_a_cube_against_itself_turned_45_degrees(axis):
    assert cuboid_iou(row(), row(turn=axis * np.pi / 4)) == pytest.approx([0.707107], abs=5e-7)


@pytest.mark.parametrize("angle", [1e-10, 1e-9, 1e-8, 1e-7, 1e-6, 1e-5])
def test_near_identical_cuboids_overlap_almost_wholly(angle):
    rng = np.random.default_rng(2)
    a = random_rows(rng, 300, spread=50)
    axes = np.vstack([np.eye(3).repeat(50, axis=0), Rotation.random(150, rng=rng).apply([1, 0, 0])])
    b = np.hstack([a[:, :6], (Rotation.from_quat(a[:, 6:]) * Rotation.from_rotvec(axes * angle)).as_quat()])
    assert (cuboid_iou(a, b) > 0.999).all()


@pytest.mark.parametrize(
    ("other", "iou"),
    [
        (row(), 1),
        (row((1, 0, 0)), 0),
        (row((9, 9, 9)), 0),
        (row(size=(0, 1, 1)), 0),
        (row(size=(4, 4, 4), turn=(1, 2, 3)), 1 / 64),
    ],
    ids=["same", "touching", "apart", "flat", "inside"],
)
def test_plain_cases(other, iou):
    assert [*cuboid_iou(row(), other), *cuboid_iou(other, row())] == pytest.approx([iou, iou], abs=1e-12)


def test_fusing_sees_through_the_way_that_axes_are_written():
    car = row(size=(4, 2, 1), turn=(0, 0, 0.3))
    sideways = row(size=(2, 4, 1), turn=(0, 0, 0.32 + np.pi / 2))
    backwards = row(size=(4, 2, 1), turn=(0, 0, 0.28 - np.pi))
    fused = fuse_cuboids(np.vstack([sideways, car, backwards]))
    assert cuboid_iou(cuboid_rows([fused]), car) == pytest.approx([1], abs=1e-6)
