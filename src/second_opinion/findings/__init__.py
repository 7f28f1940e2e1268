"""Reading replies, checking their quotes, and merging their findings."""
