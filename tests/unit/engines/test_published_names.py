"""Where a named image is published, and which address its labels give for the source."""

import pytest

from rocmports.engines import named
from rocmports.system.git import Provenance, provenance
from tests.support import commit, git, write


@pytest.mark.parametrize(
    ("name", "push", "published"),
    [
        ("ghcr.io/me/sb:7.2", "ghcr.io", "ghcr.io/me/sb:7.2"),
        ("ghcr.io/me/sb:7.2", "ghcr.io/me/", "ghcr.io/me/sb:7.2"),
        ("ghcr.io/me/sb:7.2", "ghcr.io/me/sb", "ghcr.io/me/sb:7.2"),
        ("ghcr.io/me/sb:7.2", "ghcr.io/me/sb:7.2", "ghcr.io/me/sb:7.2"),
        ("sb:7.2", "ghcr.io/me", "ghcr.io/me/sb:7.2"),
        ("me/sb:7.2", "ghcr.io/me", "ghcr.io/me/sb:7.2"),
        ("meadow/sb", "ghcr.io/me", "ghcr.io/me/meadow/sb"),
        ("ghcr.io/me/sb:7.2", "quay.io/team", "quay.io/team/me/sb:7.2"),
        ("tf_ci.rocm", "localhost:5000", "localhost:5000/tf_ci.rocm"),
        ("me/sb:7.2", "/images", "/images/me-sb-7.2.tar"),
    ],
)
def test_an_image_is_published_under_the_place_that_push_names(name, push, published):
    assert str(named.store_for(name, push).named(name)) == published


@pytest.mark.parametrize(
    ("origin", "public"),
    [
        ("https://me:p@ss@example.org/a.git?token=x", "https://example.org/a.git"),
        ("ssh://me@example.org:22/a.git", "ssh://example.org:22/a.git"),
        ("git@example.org:me/a.git", "ssh://example.org/me/a.git"),
        ("/home/me/a", ""),
        ("../a", ""),
        ("file:///home/me/a", ""),
    ],
)
def test_a_source_is_known_by_an_address_with_nothing_private(tmp_path, origin, public):
    git(commit(write(tmp_path / "file").parent), "remote", "add", "origin", origin)
    assert provenance(tmp_path).url == public


def test_a_folder_that_a_repository_does_not_track_has_no_commit(tmp_path):
    commit(write(tmp_path / ".gitignore", "inner").parent)
    inner = write(tmp_path / "inner/file").parent
    assert provenance(inner) == Provenance()
