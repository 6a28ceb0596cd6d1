"""Telling formats apart by what a file holds."""

import re

from msgspec import Raw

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
    "coco_results": "COCO results",
}
SUFFIXES = (".json", ".jsonl", ".ndjson", ".xml", ".txt", ".csv", ".tsv")

_NUMBER = r"[-+]?(?:[\d.,]++(?:e[-+]?\d+)?|nan|inf)"
_YOLO = re.compile(rf"\d+(?:\.0+)?(?:[ \t]+{_NUMBER}){{3}}", re.IGNORECASE)
_KITTI = re.compile(rf"[^\s:]+(?:[ \t]+{_NUMBER}){{14,15}}[ \t]*(?:[\r\n]|$)", re.IGNORECASE)


def recognise(document: Document) -> str | None:
    """The format, "empty" for a file with no records, or None if it is not an annotation file."""
    # Every mark that is looked for is ASCII, whatever the encoding.
    head = document.data[:65536].replace(b"\0", b"").decode("latin-1").lstrip("\xef\xbb\xbf\xff\xfe \t\r\n")
    if not head:
        return "empty"
    if head[0] in "[{" and not document.name.lower().endswith((".csv", ".tsv", ".txt")):
        return _json_format(document)
    if head[0] == "<":
        root = re.search(r"<(annotations?)[\s>/]", head)
        return root and ("cvat" if root[1] == "annotations" else "voc")
    if not document.name.lower().endswith((".csv", ".tsv")):
        if _YOLO.match(head):
            return "yolo"
        if _KITTI.match(head):
            return "kitti"
        if head[0] in "[{":
            return _json_format(document)
    return "csv" if re.search("[,;\t|]", head) else None


def _json_format(document: Document) -> str | None:
    if not document.records:
        return "empty"
    if bytes(memoryview(document.records[0])[:1]) != b"{":
        return None
    keys = document.decode(document.records[0], dict[str, Raw]).keys()
    if "image" in keys and keys & {"objects", "detections", "error"}:
        return "kenpin"
    if "images" in keys and keys & {"annotations", "categories"}:
        return "coco"
    if {"image_id", "category_id"} <= keys:
        return "coco_results"
    if "shapes" in keys and keys & {"imagePath", "imageHeight"}:
        return "labelme"
    if "data" in keys and keys & {"annotations", "completions", "predictions"}:
        return "label_studio"
    return None
