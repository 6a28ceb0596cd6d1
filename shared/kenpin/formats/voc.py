"""Pascal VOC: one XML file for each image."""

from kenpin.formats.context import Context
from kenpin.formats.documents import Document
from kenpin.formats.markup import parse_xml
from kenpin.formats.sheet import Sheet, number, own_image, side
from kenpin.shapes.annotations import Annotations, Answer


def read(document: Document, context: Context) -> Annotations:
    root, sheet = parse_xml(document), Sheet(document, context)
    with sheet.at("<size>"):
        width, height = (side(number(root.findtext(f"size/{n}") or "0", n), n) for n in ("width", "height"))
        sheet.begin(Answer(own_image(document, root.findtext("filename", "").strip(), context), width, height))
    for position, element in enumerate(root.iterfind("object"), 1):
        with sheet.at(f"object {position}"):
            box = element.find("bndbox")
            if box is None:
                sheet.notice("Objects with no <bndbox> were left out")
                continue
            x1, y1, x2, y2 = (number(box.findtext(name), name) for name in ("xmin", "ymin", "xmax", "ymax"))
            score = element.findtext("confidence") or element.findtext("score")
            sheet.add(
                element.findtext("name", "").strip(),
                (x1, y1, x2, y2),
                score=number(score, "the confidence") if score else None,
                difficult=element.findtext("difficult", "").strip().lower() in ("1", "true"),
            )
    return sheet.finish()
