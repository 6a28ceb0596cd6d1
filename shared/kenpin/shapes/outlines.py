"""The shapes that say more than a box."""

from dataclasses import dataclass

from kenpin.shapes.arrays import Floats


@dataclass(frozen=True, eq=False, slots=True)
class Polygon:
    """The union of one or more parts, each an (n, 2) array of x, y in pixels."""

    parts: tuple[Floats, ...]


@dataclass(frozen=True, slots=True)
class Mask:
    """A binary mask as COCO's compressed run-length string."""

    height: int
    width: int
    counts: str


@dataclass(frozen=True, slots=True)
class Cuboid:
    """A box in space. `size` runs along its own axes, which the xyzw unit quaternion `rotation` turns."""

    center: tuple[float, float, float]
    size: tuple[float, float, float]
    rotation: tuple[float, float, float, float]


Shape = Polygon | Mask | Cuboid
