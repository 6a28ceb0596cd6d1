"""The /v1 API and the operator's pages."""
