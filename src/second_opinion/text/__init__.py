"""The view of a result, its shared pieces, and the escaping that keeps text as text."""
