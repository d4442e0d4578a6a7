"""A port's packages, with real apt and Docker, from an archive on loopback."""

import hashlib
import textwrap

from tests.helpers.apt_archive import package
from tests.helpers.debian_archive import LIVE, PORT, debian, gpg
from tests.support import write

__all__ = ["debian", "gpg"]

# apt takes the first provider for `plots` alone, and the second if that is asked for too.
MORE = {
    "plots": package("plots", "1", Depends="first-provider | a-second-provider"),
    "first-provider": package("first-provider", "1"),
    "a-second-provider": package("a-second-provider", "1"),
}


def use(debian, *packages):
    write(
        debian.cli.cwd / "fft.py", textwrap.dedent(PORT).replace('["librocfft-dev"]', f"{packages}")
    )
    steps = debian.cli.json("fft.image", "--dry-run")["steps"]
    debian.tags += [step["tag"] for step in steps if step["name"] == "fft/7.2-mine/image"]
    debian.server.requests.clear()


def downloaded(debian):
    """Return which of `MORE` were fetched, and how many packages in all."""
    fetched = [path for path, _ in debian.server.requests if path.endswith(".deb")]
    digests = {name: hashlib.sha256(data).hexdigest() for name, (_, data) in MORE.items()}
    return [name for name in MORE if digests[name] in str(fetched)], len(fetched)


def contents(debian):
    script = "dpkg-query -Wf '${db:Status-Status} ${Package} ${Version}\n'; apt-mark showauto"
    return debian.cli("fft.exec", "--", "sh", "-c", script).stdout


def test_a_package_is_added_anywhere_in_the_list_and_the_image_is_as_if_new(debian):
    debian.serve(LIVE, forky="6.4.3", experimental="7.2.4", base="2", more=MORE.values())
    use(debian, "rocFFT", "plots")
    before = contents(debian)
    assert "installed librocfft-dev 7.2.4-1" in before and "installed first-provider" in before

    use(debian, "plots", "a-second-provider", "rocfft")
    after = contents(debian)
    assert downloaded(debian) == (["a-second-provider"], 1)
    assert "first-provider" not in after

    use(debian, "plots", "rocfft", "rocff")
    cell, _ = debian.run("fft", status=2)
    assert cell["reason"].endswith(
        "have no rocff. In --packages or the port's `packages`, write `rocfft` for rocff."
    )

    use(debian, "a-second-provider", "plots", "rocfft")
    assert contents(debian) == after and not debian.server.requests
    debian.cli("fft.image", "--refresh")
    assert contents(debian) == after
    assert "plots" in downloaded(debian)[0]
