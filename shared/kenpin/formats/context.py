"""What every reader is given beside its file."""

from dataclasses import dataclass, field

from kenpin.formats.notices import Notices
from kenpin.formats.photos import Photos
from kenpin.formats.trees import Tree
from kenpin.shapes.annotations import Annotations


@dataclass
class Context:
    tree: Tree
    photos: Photos
    truth: Annotations | None
    outlines: bool
    backgrounds: bool
    notices: Notices = field(default_factory=Notices)
