"""Detections, annotations and their geometry."""
