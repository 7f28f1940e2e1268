"""Put a question, a plan or a code change before a blind panel of models."""

__version__ = "0.1.0"
