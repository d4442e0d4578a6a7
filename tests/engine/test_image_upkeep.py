"""Images are built again when they must be, and cleaning frees what it says."""

import re
import subprocess
import uuid
from contextlib import nullcontext

import pytest

from rocmports.system import files
from tests import containers
from tests.helpers.engines import CPU, layer, make_old, said, tag_of
from tests.support import eventually, write

MIB = 1 << 20


def build(site, toy, name, text):
    """Build an image of the user's own."""
    folder = write(toy.cwd / "own/Dockerfile", text).parent
    site("build", "--quiet", "--force-rm", "--network=host", f"--tag={name}", folder)


@pytest.fixture
def new_site(kind, site):
    """With containerd's store, a BuildKit that holds many images fails to mark some as shared."""
    with containers.site(kind) if kind == "buildkit-containerd" else nullcontext(site) as made:
        yield made


def test_cleaning_frees_our_image_and_its_build_cache_and_nothing_else(new_site):
    site, toy = new_site, new_site.cli()
    mine = f"debian:mine-{uuid.uuid4().hex[:8]}"
    flag = layer(toy, "head -c 8M /dev/urandom >/ours")
    tag = tag_of(toy, flag)
    toy("toy.image", flag)
    # It has our labels and a name like ours, but it is the user's.
    build(site, toy, mine, f"FROM {tag_of(toy)}\nRUN touch /theirs\n")
    write(toy.cwd.parent / "cache/used" / files.digest(mine), mine)
    listed = {item["name"] for item in toy.json("runner.du")["items"]}
    assert tag in listed and not listed & {containers.IMAGE, mine}
    site("image", "rm", mine)

    make_old(toy, tag)
    (item,) = toy.json("runner.clean")["items"]
    assert item["name"] == tag and 8 * MIB <= item["bytes"] < 9 * MIB
    assert not site("images", "--quiet", tag)
    if site.buildkit:
        kept = re.findall(r">?/(ours|theirs)", site("builder", "du", "--verbose"))
        assert kept == ["theirs"]


@pytest.mark.extended
def test_refresh_runs_a_layers_commands_again_and_spares_the_users_name(toy, site, own_image):
    flags = layer(toy, "cat /proc/sys/kernel/random/uuid >/built"), own_image
    first = said(toy, "cat /built", *flags)
    name = f"rocmports-test/kept:{uuid.uuid4().hex[:8]}"
    toy("toy.exec", *flags, f"--image-tag={name}", "--", "true")
    toy("toy.image", *flags, "--refresh")
    assert said(toy, "cat /built", *flags) != first
    assert site("run", "--rm", "--network=none", name, "cat", "/built").split() == first
    site("image", "rm", name)


@pytest.fixture
def own_image(toy, site):
    """The flag for an image that no other test shares, so that its layers may change."""
    toy.image = f"localhost/rocmports-test/own:{uuid.uuid4().hex[:8]}"
    build(site, toy, toy.image, f"FROM {containers.IMAGE}\nRUN echo old {toy.image} >/state\n")
    yield f"--image={toy.image}"
    toy("runner.clean", "--older-than=0")
    subprocess.run(site.command("image", "rm", toy.image), capture_output=True, cwd="/")


@pytest.mark.parametrize("store", [False, True], ids=["alone", "with-a-store"])
@pytest.mark.extended
def test_layers_follow_the_tag_of_the_users_image(toy, site, own_image, store):
    flags = [own_image, "--pull=./store", "--push=./store"] if store else [own_image]
    assert said(toy, "cat /state", *flags)[0] == "old"
    build(site, toy, toy.image, f"FROM {toy.image}\nRUN echo new >/state\n")
    assert said(toy, "cat /state", *flags) == ["new"]


@pytest.mark.extended
def test_a_run_is_not_resumed_in_another_image_of_the_same_name(toy, site, own_image):
    with toy.start(*CPU, own_image, "--script", 'touch "$1/began"; sleep 20') as child:
        eventually(lambda: list(toy.cwd.glob("runs/*/steps/*/began")))
        child.terminate()
        child.communicate()
    build(site, toy, toy.image, f"FROM {toy.image}\nRUN echo new >/state\n")
    refusal = toy("run", "--resume", toy.record()["folder"], status=2).stderr
    assert f"the image {toy.image} has changed" in refusal
