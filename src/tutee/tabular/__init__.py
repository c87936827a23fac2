"""Exact answers for small problems."""

from tutee.tabular.transport import PartialTransport, partial_transport

__all__ = ["PartialTransport", "partial_transport"]
