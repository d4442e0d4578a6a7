import pytest

from tests.helpers.yaml_project import Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
