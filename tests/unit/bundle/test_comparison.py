"""A bundle that stops as its program does must not stop for want of a file."""

import pytest

from rocmports.bundle.comparison import difference

STOPPED = {"kernels": ["k"], "files": [], "ending": "it then exited with status 1"}


@pytest.mark.parametrize(
    ("read", "after", "differs"),
    [
        ("/build/a.txt", {"absent": ["/unpacked/libexec/a.txt"]}, True),
        ("/build/a.txt", {"absent": ["/build/a.txt"], "read": ["/unpacked/a.txt"]}, False),
        ("/build/a.txt", {"absent": ["/build/b.txt"]}, False),
        ("/build/a.txt", {"absent": ["/build/a.txt"], "ending": ""}, False),
        ("/usr/share/a.txt", {"absent": ["/usr/share/a.txt"]}, False),
        ("/usr/share/a.txt", {"absent": ["a.txt"], "absent_at_the_end": ["a.txt"]}, True),
        ("/proc/7/a.txt", {"absent": ["/proc/8/a.txt"]}, False),
    ],
)
def test_a_file_that_was_read_as_built_must_be_found(read, after, differs):
    after = STOPPED | after
    before = STOPPED | {"read": [read], "ending": after["ending"]}
    assert ("cannot find a.txt" in difference(before, after)) == differs
