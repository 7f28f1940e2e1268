"""Escaping, and the pieces of Markdown that every report shares."""
