"""The manual's settings files and expected failures are accepted as they stand."""

import shutil

import yaml

from rocmports.config import file
from rocmports.results import expected
from tests.helpers.docs import CATALOG, each, yaml_blocks
from tests.support import REPOSITORY

KEYS = {*CATALOG.settings_keys, "releases", "ports"}


def keys_of(block):
    return {key for key in yaml.load(block, yaml.BaseLoader) if isinstance(key, str)}


@each(yaml_blocks, lambda block: keys_of(block) & KEYS)
def test_a_settings_file(page, item, cli):
    shutil.copytree(REPOSITORY / "examples/saxpy", cli.cwd, dirs_exist_ok=True)
    (cli.cwd / file.NAME).write_text(item)
    assert cli.json("whisper.image", "--dry-run")["cells"]


@each(yaml_blocks, lambda block: "expected" in keys_of(block))
def test_a_file_of_expected_failures(page, item, tmp_path):
    (tmp_path / expected.FILE).write_text(item)
    assert expected.load(tmp_path / expected.FILE).entries
