import pytest


@pytest.fixture(autouse=True)
def no_ollama(home, monkeypatch):
    """Where Ollama is installed, these commands would otherwise look for it at its default address."""
    monkeypatch.setenv("OLLAMA_HOST", "none://nowhere")
