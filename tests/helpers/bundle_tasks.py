"""What the tests in tests/*/bundle/test_bundle.py share."""

import pytest

from rocmports.bundle.audit.paths import audit
from rocmports.bundle.audit.report import Demands
from tests.helpers import bundle_samples as samples


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    top = tmp_path_factory.mktemp("sources")
    samples.rocm_and_program(top)
    samples.touch(top, "rocm/.info/version", "LICENSE.md", "license.key")
    (top / "rocm/.info/version").write_text("6.4.4\n")
    return top


def messages(path, *gpus, **demands):
    report = audit(path, Demands(gpus=gpus, **demands)).as_json()
    assert report["ok"] == (not report["problems"])
    return "\n".join(report["problems"]), "\n".join(report["warnings"])
