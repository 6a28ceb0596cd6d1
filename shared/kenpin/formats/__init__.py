"""Annotation files in and out."""

from kenpin.formats.photos import count_photos, open_images
from kenpin.formats.reading import read
from kenpin.formats.sizes import share_sizes
from kenpin.formats.writing import write

__all__ = ["count_photos", "open_images", "read", "share_sizes", "write"]
