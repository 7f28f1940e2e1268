"""A folder for each protocol.

Each folder's `__init__.py` stays empty, so that reading a stored result loads no engine.
"""
