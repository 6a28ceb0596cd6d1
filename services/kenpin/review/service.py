"""The review service as a part of an HTTP app."""

from contextlib import nullcontext

from kenpin.web.app import Service

SERVICE = Service("kenpin.review", lambda app: nullcontext())
