"""Which word of a suite's command is a program of the bundle."""

import pytest

from rocmports.project.definition import BundleDefinition


@pytest.mark.parametrize(
    ("command", "place"),
    [
        ("app -n 2", 0),
        ("env A=1 {build}/app more", 2),
        ("mpirun -n 2 ./app", 3),
        ("timeout 9 /usr/bin/tool", 2),
        ("other --name app", None),
        ("pytest tests/app", None),
    ],
)
def test_after_a_wrapper_only_a_path_is_the_program(command, place):
    assert BundleDefinition(programs=("app", "/usr/bin/tool")).place_in(command.split()) == place
