"""Rendering a page whose figures are written as in the reports, so that 99.96% never reads as 100%."""

from functools import partial

from kenpin.reports import text
from kenpin.web import frame

render = partial(frame.render, write=text)
