"""XML without entities or bottomless nesting."""

from typing import Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from kenpin.errors import LimitError
from kenpin.formats.documents import Document

MAX_DEPTH = 64


class _ShallowBuilder(TreeBuilder):
    def __init__(self, name: str) -> None:
        super().__init__()
        self._name, self._depth = name, 0

    def start(self, tag: Any, attrs: Any, /) -> Element:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise LimitError(f"{self._name} is nested too deeply: the limit is {MAX_DEPTH} levels.")
        return super().start(tag, attrs)

    def end(self, tag: Any, /) -> Element:
        self._depth -= 1
        return super().end(tag)


def parse_xml(document: Document) -> Element:
    parser = DefusedXMLParser(target=_ShallowBuilder(document.name))
    try:
        parser.feed(document.text.lstrip())
        root: Element = parser.close()
    except DefusedXmlException as error:
        raise document.error("XML entities are not accepted.") from error
    except ParseError as error:
        raise document.error(f"not valid XML: {error}.") from error
    return root
