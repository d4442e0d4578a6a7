"""Each recipe of the cookbook is typed in a folder of its own, and must print what it shows."""

import re
import shutil

import pytest

from tests.helpers import console
from tests.support import REPOSITORY

_, *RECIPES = re.split(r"(?m)^## ", (REPOSITORY / "docs/cookbook.md").read_text())


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe.splitlines()[0])
def test_a_recipe(recipe, tmp_path):
    console.follow(recipe, tmp_path)
    shutil.rmtree(tmp_path)  # Wheels and tarballs are large.
