"""What --image-tag refuses, before anything is built."""

import pytest

NAME = "--image-tag=me/toy:1"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([NAME, "--rocm=7.2,7.1"], "Run it once for each --rocm"),
        ([NAME, "--rocm=7.12", "--gfx=gfx942,gfx1100"], "Run it once for each --gfx"),
        ([NAME, "--engine=host"], "this runs on the host"),
        ([NAME, "--engine=apptainer"], "needs Docker or Podman"),
        ([NAME, "--push=localhost:1", "--offline"], "with --offline"),
        (["--image-tag=me/Toy"], "is not an image's name"),
        (["--image-tag=rocmports/toy"], "this tool's own names"),
    ],
)
def test_refusals(toy, flags, message):
    del toy.env["ROCMPORTS_ROCM_PATH"]
    assert message in toy("toy.image", "--dry-run", *flags, status=2).text
