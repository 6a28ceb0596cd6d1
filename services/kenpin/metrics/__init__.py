"""The worker that measures: evaluation, agreement and live quality."""
