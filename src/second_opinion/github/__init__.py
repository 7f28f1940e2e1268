"""Pull requests on GitHub, reached through the user's own `gh`."""
