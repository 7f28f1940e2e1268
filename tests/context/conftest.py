from pathlib import Path

import pytest

from second_opinion.cancel import Cancel
from second_opinion.model.target import TargetSpec
from second_opinion.target.collect import collect
from second_opinion.target.project import Project


@pytest.fixture
def project():
    """Finds the project afresh from the working directory."""
    return lambda **options: Project.find(Path.cwd(), cancel=Cancel(), **options)


@pytest.fixture
def target(project):
    def make(kind="uncommitted", patch=None, **spec):
        data = patch.encode() if isinstance(patch, str) else patch
        return collect(project(), TargetSpec(kind=kind, **spec), patch=data)

    return make


@pytest.fixture
def key():
    return "sk-ant-" + "api03-" + "aB3dE6gH9j" * 9
