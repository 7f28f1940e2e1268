import pytest
from support import reviews


@pytest.fixture(autouse=True)
def no_ollama(home, monkeypatch):
    """Where Ollama is installed, these commands would otherwise look for it at its default address."""
    monkeypatch.setenv("OLLAMA_HOST", "none://nowhere")


@pytest.fixture
def large(panel, repo):
    """The panel, with a change of council scale."""
    repo.write({"app.py": reviews.APP + "".join(f"limit_{n} = {n}\n" for n in range(200))})
    return panel
