"""What every engine provides."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]
from numpy.typing import NDArray

InputShape = tuple[int, ...]
Tensors = Mapping[str, NDArray[Any]]
# Runs a graph on named inputs. The outputs are valid until the next run.
Run = Callable[[Tensors], Tensors]

CPU_FEATURES = frozenset(name for name, present in __cpu_features__.items() if present)


class Engine(Protocol):
    name: str
    precision: str

    def __call__(self, inputs: Tensors) -> Tensors: ...

    def warm_up(self) -> None:
        """Start to prepare, in the background, whatever a later photo would otherwise wait for."""


def cpu_has(feature: str) -> bool:
    return feature in CPU_FEATURES
