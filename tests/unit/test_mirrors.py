"""--mirror means the same to our own requests, to git and to sed."""

import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rocmports.system.mirrors import Mirrors

TO = "https://mirror.example/to"


def by_git(mirrors, url):
    env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    argv = ["git", "ls-remote", "--get-url", url]  # This only prints the address.
    return subprocess.check_output(argv, env=env | mirrors.for_git(env), text=True).strip()


def by_sed(mirrors, text):
    return subprocess.check_output(["sed", "-e", mirrors.for_sed()], input=text, text=True)


@pytest.mark.parametrize(
    ("origin", "url", "result"),
    [
        ("git.example/ROCm/", "https://git.example/ROCm/hip", f"{TO}/hip"),
        ("git.example/ROCm/", "https://git.example/ROCmSoftwarePlatform/hip", None),
        ("git.example/ROCm", "https://git.example/ROCm-Developer-Tools/hip", None),
        ("git.example/ROCm/hip", "https://git.example/ROCm/hip.git", f"{TO}.git"),
        ("git.example/ROCm/hip", "https://git.example/ROCm/hip", TO),
        ("git.example", "https://git.example.org/ROCm/hip", None),
        ("http://apt.example/debian/", "http://apt.example/debian", TO),
        ("http://apt.example/debian/", "http://apt.example/debian-security", None),
        ("files.example/rocm-", "https://files.example/rocm-7.2", f"{TO}7.2"),
    ],
)
def test_a_mirror_matches_whole_names(origin, url, result):
    mirrors, result = Mirrors([(origin, f"{TO}/")]), result or url
    assert mirrors.apply(url) == by_git(mirrors, url) == by_sed(mirrors, url) == result
    assert by_sed(mirrors, f"deb {url} forky main") == f"deb {result} forky main"


PATHS = st.lists(st.sampled_from(["a", "ab", "a-b", "a.b"]), max_size=2).map(
    lambda names: "/".join(["host.example", *names])
)


@settings(max_examples=25)
@given(st.lists(PATHS, min_size=1, max_size=3, unique=True), st.sampled_from(["", "/"]), PATHS)
def test_the_three_agree(origins, slash, path):
    mirrors = Mirrors((origin + slash, f"{TO}#&{number}") for number, origin in enumerate(origins))
    url = f"https://{path}"
    assert mirrors.apply(url) == by_git(mirrors, url) == by_sed(mirrors, url)


def test_images_are_matched_by_name():
    mirrors = Mirrors([("ubuntu", "registry.example/ubuntu")])
    assert mirrors.apply("ubuntu:24.04") == "registry.example/ubuntu:24.04"
    assert mirrors.apply("ubuntu-rocm:1") == "ubuntu-rocm:1"


def test_credentials_stay_out_of_images_and_the_users_git_settings_stay_in():
    mirrors = Mirrors([("git.example", "https://me:sesame@mirror.example")])
    assert mirrors.for_sed() == ""
    assert "GIT_CONFIG_KEY_0" not in mirrors.for_git({"GIT_CONFIG_COUNT": "1"})
