"""The user's config file. Nothing is ever read from the reviewed repository."""
