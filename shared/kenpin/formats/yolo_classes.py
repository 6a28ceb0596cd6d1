"""The names of a YOLO data set's classes, from the data.yaml or classes.txt nearest to its labels."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import yaml

from kenpin.errors import LimitError
from kenpin.formats.documents import Document
from kenpin.formats.trees import Folder, Tree

MAX_YAML_BYTES = 2**18
# labels/val is two folders below its data.yaml.
_LEVELS_ABOVE = 2


@dataclass(frozen=True)
class Classes:
    names: dict[int, str]
    has_keypoints: bool = False


def names_classes(name: str) -> bool:
    file = PurePosixPath(name.lower())
    return file.suffix in (".yaml", ".yml", ".names") or file.name in ("classes.txt", "labels.txt", "_darknet.labels")


def read_classes(document: Document) -> Classes | None:
    """None for a YAML file that is about something else."""
    if not document.name.lower().endswith((".yaml", ".yml")):
        return Classes({index: line.strip() for index, line in enumerate(document.text.strip().splitlines())})
    if len(document.data) > MAX_YAML_BYTES:
        raise LimitError(f"{document.name} is too large: the limit for a YAML file is {MAX_YAML_BYTES:,} bytes.")
    try:
        # This loader builds only strings, lists and mappings, so the classes "no" and "007" keep their names.
        settings = yaml.load(document.text, yaml.BaseLoader)
    except RecursionError as error:
        raise LimitError(f"{document.name} is nested too deeply.") from error
    except yaml.YAMLError as error:
        raise document.error(f"not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(settings, dict) or "names" not in settings:
        return None
    names = settings["names"]
    if isinstance(names, list):
        names = {str(index): name for index, name in enumerate(names)}
    if not isinstance(names, dict) or not all(
        key.isdecimal() and len(key) < 10 and isinstance(name, str) for key, name in names.items()
    ):
        raise document.error('"names" is neither a list of names nor a mapping from numbers to names.')
    return Classes(dict(sorted((int(key), name) for key, name in names.items())), "kpt_shape" in settings)


class ClassFinder:
    def __init__(self, tree: Tree, names: list[str], root: Path | None) -> None:
        """`names` are the files of the tree to consider. The folders above `root` are searched last."""
        self._tree, self._root = tree, root
        self._files: dict[PurePosixPath, list[str]] = {}
        for name in filter(names_classes, names):
            self._files.setdefault(PurePosixPath(name).parent, []).append(name)

    def for_folder(self, folder: PurePosixPath) -> Classes | None:
        for level in (folder, *folder.parents):
            if found := _agreed(self._tree, self._files.get(level, [])):
                return found
        if self._root is not None:
            root = self._root.absolute()
            for above in (root, *list(root.parents)[:_LEVELS_ABOVE]):
                names = sorted(path.name for path in above.glob("*") if names_classes(path.name) and path.is_file())
                if found := _agreed(Folder(above), names):
                    return found
                if not {"labels", "images", "train", "val", "valid", "test"} & {above.name, above.parent.name}:
                    break
        return None


def _agreed(tree: Tree, names: list[str]) -> Classes | None:
    documents = [Document(tree, name) for name in names]
    found = [(each, classes) for each in documents if (classes := read_classes(each)) and each.data.strip()]
    for document, classes in found[1:]:
        if classes.names != found[0][1].names:
            raise document.error(f"its classes differ from those of {found[0][0].name}. Name the one to use.")
    return max((classes for _, classes in found), key=lambda each: each.has_keypoints, default=None)
