"""Reads run format 2, which release 0.1.0 wrote. Frozen: it must not follow the rest of the package."""

from pdedsl.storage.format2.migration import FORMAT, rescued, upgraded

__all__ = ["FORMAT", "rescued", "upgraded"]
