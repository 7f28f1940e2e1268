"""Config + target + protocol -> a recorded result. The command line, MCP and the library all enter here."""
