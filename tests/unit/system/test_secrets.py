"""What is hidden of a variable's value, and what is left as it was."""

import json
import random
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest

from rocmports.plan import variables
from rocmports.system import visual_studio
from rocmports.system.harmless import is_harmless
from rocmports.system.secrets import Secrets

KEY = "hf_abcDEF0123456789abcDEF0123456789"


def secrets(**env):
    return Secrets(env=env.items())


def in_pieces(hiding, data, sizes):
    stream, out = hiding.stream(), []
    while data:
        size = sizes()
        out.append(stream.feed(data[:size]))
        data = data[size:]
    return b"".join([*out, stream.flush()])


@pytest.mark.parametrize(
    ("variable", "printed", "stored"),
    [
        ("N=1", "N=1 MIN=1 N=10 N=1.5 1 of 1", "N=*** MIN=1 N=10 N=1.5 1 of 1"),
        ("N=1", """{'N': '1'} export N="1" -DN=1""", """{'N': '***'} export N="***" -DN=***"""),
        ("MODE=fast", "MODE=fast test_fast is fast", "MODE=*** test_fast is fast"),
        ("MODE=performance", "performance test_performance", "*** test_performance"),
        ("DB=s3cr3t", "s3cr3t \x1b[1ms3cr3t a%3Ds3cr3t", "*** \x1b[1m*** a%3D***"),
        ("DB=hunter2hunter2", "mysql -phunter2hunter2", "mysql -p***"),
        ("PGPASSWORD=sesame", "-psesame", "-p***"),
        ("MY_PIN=4711", "4711 14711 0.4711 4711.5", "*** 14711 0.4711 4711.5"),
        ("PGPASSWORD=abc", "abc abcd", "*** abcd"),
        ("USE_TOKEN=1", "1 test, USE_TOKEN=1", "1 test, USE_TOKEN=***"),
        ("KEY_COUNT=1000000", "rate 21000000", "rate 21000000"),
        ("DB=host=db password=sesame", "sesame", "***"),
        ("SSH_KEY=first line\nsecond line", "saw second line", "saw ***"),
        (f"X=Bearer {KEY}", f"{KEY} {KEY[:19]}...{KEY[-16:]}", "*** hf_***...***"),
        ("PIP_INDEX_URL=https://me:sesame@a.example/b", "me:sesame@a.example", "***@a.example"),
        ("CFLAGS=-O2 -DAPI_KEY=sesame", "cc -O2 sesame", "cc -O2 ***"),
        ("HOME=/home/someone", "HOME=/home/someone", "HOME=/home/someone"),
        ("ARCH=gfx942", "ARCH=gfx942", "ARCH=gfx942"),
        (f"DATA={Path.cwd()}", f"in {Path.cwd()}", f"in {Path.cwd()}"),
    ],
)
def test_where_a_value_is_hidden(variable, printed, stored):
    hiding = Secrets(env=[variable.split("=", 1)])
    assert hiding.text(printed) == stored
    assert in_pieces(hiding, printed.encode(), lambda: 1) == stored.encode()


def test_only_secrets_are_hidden_in_names():
    hiding = secrets(N="1", MODE="performance", MODEL="resnet50", CACHE_KEY="default", X=KEY)
    for name in ("test[N=1]", "performance", "train[resnet50]", "test_default"):
        assert hiding.name(name) == name
    assert hiding.name(f"login[{KEY}]") == "login[***]"


def test_the_callers_secrets_are_hidden_too(monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", KEY)
    monkeypatch.setenv("EDITOR", "something")
    assert Secrets().text(f"{KEY} something") == "*** something"


def test_which_variables_are_harmless():
    ours = (*variables.DECLARED, *variables.ABOUT_THE_MACHINE, *visual_studio.VARIABLES)
    assert [name for name in (*ours, "Path", "SLURM_JOB_ID") if not is_harmless(name, "x")] == []
    assert not any(is_harmless(name, "x") for name in ("N", "SLURM_JWT", "TF_VAR_db", "ROCM_TOKEN"))
    assert is_harmless("MY_SIZE", "x", ["MY_*"]) and not is_harmless("MY_TOKEN", "x", ["MY_*"])
    assert is_harmless("KEY_COUNT", "x", ["KEY_COUNT"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_any_pieces_give_the_same_log(encoding):
    chance = random.Random(1)
    values = [chance.randbytes(chance.randint(4, 20)).hex() + "é" for _ in range(100)]
    hiding = Secrets(env=[(f"TOKEN_{n}", value) for n, value in enumerate(values)])
    words = [chance.choice(values if n % 50 == 0 else ["some", "more\n"]) for n in range(3000)]
    words += ["unbroken"] * 200 + values[:5]
    hidden = in_pieces(hiding, " ".join(words).encode(encoding), lambda: chance.randint(1, 5000))
    mark = (lambda word: "***") if encoding == "utf-8" else (lambda word: "*" * len(word))
    assert hidden.decode(encoding) == " ".join(mark(w) if w in values else w for w in words)


def test_json_and_xml_stay_well_formed(tmp_path):
    chance = random.Random(2)
    awkward = ["a\"b\\c<d>&'e", "testcase", "classname", "utf-8", "nabcdef", '"k": [1, 2]', "é/ü d"]
    env = {f"TOKEN_{n}": text for n, text in enumerate(awkward)}
    env |= {"MY_PIN": "4711", "ON": "true", "A_KEY": "quot"}

    def text():
        return " ".join(chance.choices([*env.values(), '"', "\\", "\nabcdef", "<"], k=4))

    data = [{"ON": True, "k": [1, 2], "n": [4711, -4711], text(): text()} for _ in range(200)]
    (tmp_path / "a.json").write_text(json.dumps(data))
    top = ET.Element("testsuite")
    for _ in range(200):
        ET.SubElement(top, "testcase", classname=text()).text = text()
    ET.ElementTree(top).write(tmp_path / "a.xml", "utf-8", xml_declaration=True)
    secrets(**env).hide_in(tmp_path)
    found, cases = json.loads((tmp_path / "a.json").read_text()), ET.parse(tmp_path / "a.xml")
    assert len(found) == len(cases.getroot()) == 200 and found[0]["ON"] == "***"
    texts = [part for item in found for pair in item.items() for part in map(str, pair)]
    texts += [part for case in cases.getroot() for part in (case.text, *case.attrib.values())]
    assert [secret for secret in (*awkward, "4711") if secret in "\n".join(texts)] == []


def test_files_of_every_kind_are_masked_and_others_left_alone(tmp_path):
    folder, users = tmp_path / "step", tmp_path / "users"
    (folder / KEY).mkdir(parents=True)
    binary = b"\0" * ((1 << 20) - 5) + KEY.encode() + b"\xff"
    (folder / KEY / "core").write_bytes(binary)
    (folder / KEY / "core").chmod(0o500)
    users.write_text(KEY)
    (folder / "hard").hardlink_to(users)
    (folder / "soft").symlink_to(users)
    (folder / "clean").write_text("nothing")
    inode = (folder / "clean").stat().st_ino
    secrets(X=KEY).hide_in(folder)
    assert (folder / "___/core").read_bytes() == binary.replace(KEY.encode(), b"*" * len(KEY))
    assert (folder / "___/core").stat().st_mode & 0o777 == 0o500
    assert ((folder / "hard").read_text(), users.read_text()) == ("***", KEY)
    assert (folder / "clean").stat().st_ino == inode
