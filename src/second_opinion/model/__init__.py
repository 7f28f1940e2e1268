"""Frozen structs that every layer shares. Nothing here does I/O."""
