"""Runs on disk. docs/history.md describes the format."""
