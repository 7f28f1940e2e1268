"""`so mcp`: the API as tools, over stdio."""
