"""The agent CLIs as hosts of `so`: what it writes into them, and how to take exactly that out again."""
