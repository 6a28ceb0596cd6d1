"""Telling formats apart by what a file holds."""

import re

from msgspec import Raw

from kenpin.formats.context import Context
from kenpin.formats.documents import Document

# The formats, in the order in which they are preferred when a folder holds several.
FORMATS = {
    "kenpin": "Kenpin",
    "coco": "COCO",
    "cvat": "CVAT XML",
    "label_studio": "Label Studio",
    "labelme": "LabelMe",
    "voc": "Pascal VOC",
    "yolo": "YOLO",
    "kitti": "KITTI",
    "csv": "CSV",
    "detections": "Kenpin detections",
    "coco_results": "COCO results",
}
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_SUFFIXES = (*_JSON_SUFFIXES, ".xml", ".txt", ".csv", ".tsv")

_NUMBER = r"[-+]?(?:[\d.,]++(?:e[-+]?\d+)?|nan|inf)"
_YOLO = re.compile(rf"\d+(?:\.0+)?(?:[ \t]+{_NUMBER}){{3}}", re.IGNORECASE)
_KITTI = re.compile(rf"[^\s:]+(?:[ \t]+{_NUMBER}){{14,15}}[ \t]*(?:[\r\n]|$)", re.IGNORECASE)
# Text files that lie among labels without being any.
_COMPANION = re.compile(
    r"(readme|licen[cs]e|source).*|(classes|labels|train|val|valid|test|trainval)\.txt", re.IGNORECASE
)
_SPLITS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}


def choose_files(context: Context, only: str | None = None) -> tuple[str | None, list[str]]:
    """The format of a folder or zip, and its files of that format. Those that are passed over are reported."""
    kinds: dict[str, str | None] = {}
    for name in context.tree.names:
        if name.lower().endswith(".txt" if only else _SUFFIXES):
            kind = recognise(Document(context.tree, name))
            kinds[name] = None if kind == "csv" and _is_text(name) else kind
    present = set(kinds.values())
    chosen = next((kind for kind in ([only] if only else FORMATS) if kind in present), None)
    blank = [name for name, kind in kinds.items() if kind == "empty" and _is_label_text(name)]
    if chosen is None and blank:
        chosen = "yolo"
    files = {name for name, kind in kinds.items() if chosen and kind == chosen}
    if chosen in ("yolo", "kitti"):
        # An empty label file is an answer, and a damaged one must be refused, not passed over.
        folders = {_folder(name) for name in files}
        files.update(name for name in kinds if _is_label_text(name) and _folder(name) in folders)
        files.update(
            name for name in blank if not folders or "labels" in name.split("/") or context.photos.find(name[:-4])
        )
    for name, kind in kinds.items():
        if chosen and name not in files and (kind in FORMATS or not _is_text(name)):
            context.notices.add(f"Only the {FORMATS[chosen]} files were read, not these", name)
    splits = sorted({split for name in files if (split := split_of(name, chosen))})
    if len(splits) > 1:
        context.notices.add("Several splits were read together; to use one, name its folder or file", ", ".join(splits))
    return chosen, sorted(files)


def _folder(name: str) -> str:
    return name.rpartition("/")[0]


def split_of(name: str, kind: str | None) -> str | None:
    """The split that a file's path names. A file for one image may be called anything, so only its folders count."""
    words = re.findall("[a-z]+", (name if kind in ("coco", "cvat") else _folder(name)).lower())
    return next((_SPLITS[word] for word in reversed(words) if word in _SPLITS), None)


def _is_text(name: str) -> bool:
    return name.lower().endswith(".txt")


def _is_label_text(name: str) -> bool:
    return _is_text(name) and not _COMPANION.fullmatch(name.rpartition("/")[2])


def recognise(document: Document) -> str | None:
    """The format, "empty" for a file with no records, or None if it is not an annotation file."""
    # Every mark that is looked for is ASCII, whatever the encoding.
    head = document.data[:65536].replace(b"\0", b"").decode("latin-1").lstrip("\xef\xbb\xbf\xff\xfe \t\r\n")
    if not head:
        return "empty"
    if head[0] == "<":
        root = re.search(r"<(annotations?)[\s>/]", head)
        return root and ("cvat" if root[1] == "annotations" else "voc")
    if document.name.lower().endswith(_JSON_SUFFIXES):
        return _json_format(document)
    if not document.name.lower().endswith((".csv", ".tsv")):
        if _YOLO.match(head):
            return "yolo"
        if _KITTI.match(head):
            return "kitti"
        if re.match(r'\[\s*[{\]]|\{\s*"', head):
            return _json_format(document)
    return "csv" if re.search("[,;\t|]", head) else None


def _json_format(document: Document) -> str | None:
    if not document.records:
        return "empty"
    if bytes(memoryview(document.records[0])[:1]) != b"{":
        return None
    keys = document.decode(document.records[0], dict[str, Raw]).keys()
    if "image" in keys and keys & {"objects", "detections"}:
        return "kenpin" if "objects" in keys else "detections"
    if "images" in keys and keys & {"annotations", "categories"}:
        return "coco"
    if {"image_id", "category_id"} <= keys:
        return "coco_results"
    if "shapes" in keys and keys & {"imagePath", "imageHeight"}:
        return "labelme"
    if "data" in keys and keys & {"annotations", "completions", "predictions"}:
        return "label_studio"
    return None
