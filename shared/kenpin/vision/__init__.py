"""Decoding, model families, engines and drawing."""
