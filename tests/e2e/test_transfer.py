"""--push and --pull, with real Docker and a real registry."""

import subprocess

import pytest

from tests.cluster_support import checkout
from tests.containers import CONTAINERS_CONF
from tests.e2e.slurm_cluster import free_port
from tests.e2e.small_image import SmallImage, docker, registry
from tests.support import write

pytestmark = pytest.mark.extended


@pytest.fixture
def image(cli, tmp_path):
    small = SmallImage(tmp_path)
    checkout(cli.cwd, small.settings)
    small.load(cli)
    yield small
    small.remove()


@pytest.fixture(params=["folder", "registry"])
def store(request, tmp_path):
    if request.param == "folder":
        yield tmp_path / "shared images"
    else:
        with registry(tmp_path / "registry") as address:
            yield f"{address}/team"


def ids(image):
    return docker("inspect", "--format={{.Id}}", *sorted(image.tags))


def test_an_image_is_built_on_one_machine_and_run_on_another(cli, image, store):
    both = f"--push={store}", f"--pull={store}"
    cli("demo.image", *both)  # The store is empty, so they are built.
    built = ids(image)
    image.remove()

    assert cli.cells("demo.test", "--suite=cpu", f"--pull={store}")["cpu"]["outcome"] == "passed"
    assert ids(image) == built
    assert str(store) not in docker("images", "--format={{.Repository}}")
    logs = "".join(log.read_text() for log in cli.record()["folder"].glob("logs/*"))
    assert "docker tag" in logs and "docker build" not in logs

    cli("demo.image", *both)
    assert {step["outcome"] for step in cli.record()["steps"]} == {"reused"}


@pytest.mark.parametrize("store", ["registry"], indirect=True)
def test_podman_takes_what_docker_built_and_passes_it_on(cli, image, store, tmp_path):
    cli("demo.image", "--push", tmp_path / "first")
    built = ids(image)
    image.remove()
    cli.env["CONTAINERS_CONF"] = write(tmp_path / "containers.conf", CONTAINERS_CONF)
    podman = "demo.image", "--engine=podman"
    try:
        cli(*podman, "--pull", tmp_path / "first", "--push", store)
        subprocess.run(["podman", "rmi", *image.tags], capture_output=True, check=True)
        cli(*podman, "--pull", store)
    finally:
        subprocess.run(["podman", "rmi", "--ignore", *image.tags], capture_output=True)
    cli("demo.image", "--pull", store)
    assert ids(image) == built


def test_a_store_that_is_broken_is_not_taken_for_an_empty_one(cli, image, tmp_path):
    dead = f"127.0.0.1:{free_port()}"
    assert "could not pull" in cli("demo.image", f"--pull={dead}", status=3).text
    assert "could not push" in cli("demo.image", f"--push={dead}", status=3).text

    cli("demo.image", "--push", tmp_path / "store")
    (archive,) = tmp_path.glob("store/rocmports-rocm-*.tar")
    archive.write_bytes(archive.read_bytes()[:10_000])
    assert "not a whole image" in cli("demo.image", "--pull", archive.parent, status=3).text


@pytest.mark.parametrize("store", ["registry"], indirect=True)
def test_a_named_image_is_published_under_its_own_name(cli, image, store):
    name = f"{store}/demo:1"
    image.tags.add(name)
    assert f"Published: {name}" in cli("demo.image", "--image-tag", name, "--push", store).text
    made = docker("inspect", "--format={{.Id}}", name)
    docker("rmi", name)
    docker("pull", name)
    assert docker("inspect", "--format={{.Id}}", name) == made
