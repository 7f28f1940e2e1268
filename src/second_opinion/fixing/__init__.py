"""`so fix`: the one part of `so` that edits the working tree."""
