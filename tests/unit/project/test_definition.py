"""What a port in YAML may say, and how its mistakes are reported."""

import json
from contextlib import suppress
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from rocmports.errors import BadInput
from rocmports.project import definition, loading, schema, shapes
from tests.helpers.docs import CATALOG
from tests.support import REPOSITORY, write

SCHEMA = json.loads((REPOSITORY / "docs/rocm-ports.schema.json").read_text())
EXAMPLES = sorted(REPOSITORY.glob("examples/*/rocm-ports.yaml"))
START = "ports:\n  - id: mine\n    source: .\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(text):
    write(Path("rocm-ports.yaml"), text)
    return loading.beside(CATALOG.ports)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("biuld: {cmake: {}}", ":4: ports.mine: unknown key 'biuld'. Did you mean 'build'?"),
        ("build: {cmake: {}, run: [[make]]}", ":4: ports.mine.build: give exactly one of"),
        ("build: {run: [make, all]}", "ports.mine.build.run: this takes a list, such as [[make,"),
        ("build: {run: [[make all]]}", "'make all' is no program. Give each word by itself"),
        ("suites: {a: {run: ['']}}", "'' is no program"),
        ("build: {cmake: {-DMODEL: hip}}", "'-DMODEL' is a flag. Write -DNAME=VALUE as NAME:"),
        ("build: {pip: [.], requires: [--no-deps]}", "'--no-deps' is none of -r, -c"),
        ("build: {pip: [.], indexes: [example.org]}", "is not an index's address"),
        ("patches: [.]", ". is a folder"),
        ("build: {run: [[make]], python: [3.12]}", "python goes with pip, not run"),
        ("build: {cmake: {A: '{build}'}}", "build.cmake.A: {build} is not known before"),
        ("build: {cmake: {}, folder: ../x}", "'../x' is not a relative path"),
        ("suites: {a: {run: ['{sorce}/x']}}", "suites.a.run: unknown placeholder 'sorce'. Did"),
        ("suites: {a: {run: [{source}]}}", "put quotes around a {placeholder}"),
        ("suites: {a: {run: ['{build}/x']}}", "uses {build}, but has no build"),
        ("suites: {a: {run: [x], gpu: maybe}}", "suites.a.gpu: 'maybe' is neither true nor"),
        ("suites: {a: {run: [x], expect: '('}}", "expect: '(' is not a regular expression"),
        ("suites: {a: {pytest: [], expect: x}}", "expect goes with run, not pytest"),
        ("suites: {a: {ctest: {}}}", "ctest, which needs a cmake build"),
        ("suites: {audit: {run: [x]}}", "the suite audit is built in"),
        ("suites: {a/b: {run: [x]}}", "'a/b' is not a name in lower case"),
        ("suites: {a: {run: [x], metrics: {m: {pattern: x, better: lower}}}}", "exactly one group"),
        ("suites: {a: {run: [x], metrics: {m: {pattern: (x)}}}}", "the key better is missing"),
        ("bundle: {programs: [a], commands: [[b]]}", "b is none of the programs"),
        ("packages: [-o]", "'-o' is not a package's name"),
        ("packages: {ubuntu: [a1]}", "'ubuntu' is not all, amd"),
        ("patches: [absent.patch]", "patches: absent.patch does not exist"),
        ("url: https://example.org/a.git", "give either source, or url and ref"),
        ("env: {}", "the port does nothing"),
    ],
)
def test_a_mistake_is_named_with_its_file_line_and_key(line, message):
    with pytest.raises(BadInput, match=r"^rocm-ports.yaml:[24]: ports.mine") as raised:
        load(f"{START}    {line}\n")
    assert message in str(raised.value)


def test_an_empty_item_is_refused():
    with pytest.raises(BadInput, match="yaml:2: an item of ports is empty"):
        load("ports:\n  -\n")


@pytest.mark.parametrize(
    ("id", "message"), [("tf", "is taken"), ("run", "is taken"), ("My", "lower case")]
)
def test_a_wrong_id(id, message):
    with pytest.raises(BadInput, match=f"rocm-ports.yaml:1: .*{message}"):
        load(f"ports: [{{id: {id}, suites: {{a: {{run: [x]}}}}}}]")


def _keys(node):
    if isinstance(node, dict):
        yield from node.get("properties", ())
        for child in node.values():
            yield from _keys(child)


KEYS = st.sampled_from(sorted(set(_keys(definition.PORT.schema))))
VALUES = st.recursive(
    st.sampled_from([".", "a", "{build}", "true", "", "1h", "(x)"]) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@given(st.dictionaries(KEYS, VALUES, max_size=3) | VALUES)
def test_anything_is_a_port_or_a_clear_refusal(port):
    if isinstance(port, dict):
        port = {"id": "mine", "source": ".", **port}
    elif isinstance(port, str):
        return  # It would name a module.
    with suppress(BadInput):
        assert load(yaml.safe_dump({"ports": [port]}))[-1].load().suites


@given(st.text(alphabet="{}$ab_ /"))
def test_text_with_no_placeholder_stays_as_it_is(text):
    if "{{" not in text and not shapes.placeholders_in(text):
        assert shapes.expand(text, {}) == text


def test_a_folder_stays_a_path_within_a_word():
    expanded = shapes.expand("-I{source}/x ${HOME} {{gfx}}", {"source": Path("/s")})
    assert expanded == ("-I", Path("/s"), "/x ${HOME} ", "{gfx}")


def test_the_published_schema_is_that_of_the_code():
    made = schema.of_settings(option for task in CATALOG.tasks for option in task.options)
    assert json.loads(json.dumps(made)) == SCHEMA, "write `rocm-ports schema` to docs/"
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    assert not jsonschema.Draft7Validator(SCHEMA).is_valid({"ports": [{"id": "a", "biuld": {}}]})


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.parent.name)
def test_an_example_is_short_and_fits_the_schema(path, monkeypatch):
    assert len(path.read_text().splitlines()) <= 15
    jsonschema.validate(yaml.safe_load(path.read_text()), SCHEMA)
    monkeypatch.chdir(path.parent)
    assert loading.beside([])[0].load().suites
