"""What is hidden of a variable's value, and what is left as it was."""

import gzip
import json
import random
import xml.etree.ElementTree as ET
import zipfile
from pathlib import Path

import pytest

from rocmports.plan import variables
from rocmports.system import visual_studio
from rocmports.system.harmless import is_harmless, is_secret, secrets_in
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
        ("N=1", "N=1", "N=1"),
        ("N=1024", "N=1024 MIN=1024 N=1024.5 1024", "N=*** MIN=1024 N=1024.5 1024"),
        ("N=a", """{'N': 'a'} export N="a" -DN=a""", """{'N': '***'} export N="***" -DN=***"""),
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
        (f"X=Bearer {KEY}", f"{KEY} {KEY[:16]}...{KEY[-16:]}", "*** ***...***"),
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


@pytest.mark.parametrize(
    "variable",
    [
        *("SSHPASS=sesame", "GPU_FARM_DBPASS=sesame", "REDISCLI_AUTH=sesame", "API_KEY_2=sesame"),
        *("X=--db-password sesame -q", "X=-DAPI_TOKEN:STRING=sesame", 'X=-DAPI_TOKEN="sesame"'),
        *('X={"user":"me","password":"sesame"}', "X={'pwd': 'sesame'}", r"X=-DKEY=\"sesame\""),
        *("X=--header=x-api-key=sesame", "X=Authorization: Bearer sesame", "X=Uid=me;Pwd=sesame;"),
        *("X=--export=ALL,A=1,MY_TOKEN=sesame,B=2", "X=https://a.example/?b=c&token=sesame"),
    ],
)
def test_a_name_tells_of_a_secret(variable):
    assert {*secrets_in(*variable.split("=", 1))} == {"sesame"}


@pytest.mark.parametrize("key", ["hunter2hunter2", "abcdef0123456789", "Zx9Qw8Er7Ty6Ui"])
def test_a_key_is_a_secret_under_any_name(key):
    assert not is_harmless("PIP_INDEX_URL", f"https://a.example/{key}/simple")
    assert is_secret("DB", key) and is_harmless("PATH", f"/opt/{key}/bin:C:\\{key}")


def test_what_is_no_secret():
    values = """efficientnetb0 efficientnetv2b0 mobilenetv3small075 Wav2Vec2ForCTC resnext101x32x8d
        Qwen2ForCausalLM 1024x1024x1024 m1024n1024k1024 1234567890123456 GPU-4b2c1a9f0d3e5a77
        -Rpass=inline -DUSE_AUTH:BOOL=OFF Sort.ByKey:Scan.* /opt/auth:/usr/lib --key-size=4096"""
    assert [value for value in values.split() if is_secret("X", value)] == []
    names = "BYPASS", "MONKEY", "COMPAT", "MAX_TOKENS", "KEY_COUNT", "EOS_TOKEN_ID", "PASS_RATE"
    assert [name for name in names if is_secret(name, "50256")] == []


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
    assert is_harmless("KEY_TYPE", "x", ["KEY_TYPE"])
    assert is_harmless("N", "128") and is_harmless("FAST", "ON") and not is_harmless("PIN", "128")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_any_pieces_give_the_same_log(encoding):
    chance = random.Random(1)
    values = [chance.randbytes(chance.randint(4, 20)).hex() + "é" for _ in range(10)]
    hiding = Secrets(env=[(f"TOKEN_{n}", value) for n, value in enumerate(values)])
    words = [chance.choice(values if n % 50 == 0 else ["some", "more\n"]) for n in range(3000)]
    words += ["unbroken"] * 200 + values[:5]
    hidden = in_pieces(hiding, " ".join(words).encode(encoding), lambda: chance.randint(1, 5000))
    mark = (lambda word: "***") if encoding == "utf-8" else (lambda word: "*" * len(word))
    assert hidden.decode(encoding) == " ".join(mark(w) if w in values else w for w in words)


def test_results_stay_whole_and_well_formed(tmp_path):
    password, data = "a\"b\\c<d>&'e", "imagenet/val-2012"
    env = {"MODEL": "resnet50", "BYTES": "16777216", "KEY_COUNT": "1000000", "DATA": data}
    env |= {"SHAPE": "[1024, 1024, 4096]", "PGPASSWORD": password, "X": KEY}
    kept = {"MODEL": "resnet50", "BYTES": 16777216, "KEY_COUNT": 1000000}
    kept["SHAPE"] = [1024, 1024, 4096]
    (tmp_path / "a.json").write_text(json.dumps(kept | {"hidden": [password, KEY, data]}))
    top = ET.Element("testcase", MODEL="resnet50", name=password)
    top.text = f"MODEL=resnet50 {password}"
    ET.ElementTree(top).write(tmp_path / "a.xml")
    with zipfile.ZipFile(tmp_path / "a.pt", "w") as checkpoint:
        checkpoint.writestr("resnet50/data", f"MODEL=resnet50 {data}")
    before = (tmp_path / "a.pt").read_bytes()
    secrets(**env).hide_in(tmp_path)
    assert json.loads((tmp_path / "a.json").read_text()) == kept | {"hidden": ["***"] * 3}
    top = ET.parse(tmp_path / "a.xml").getroot()
    assert (top.attrib, top.text) == ({"MODEL": "resnet50", "name": "***"}, "MODEL=*** ***")
    assert (tmp_path / "a.pt").read_bytes() == before


def test_gzip_files_are_masked_even_if_cut_short(tmp_path):
    whole, clean = gzip.compress(f"a {KEY} b".encode()), gzip.compress(b"nothing")[:-4]
    for name, data in {"whole": whole, "cut": whole[:-4], "clean": clean}.items():
        (tmp_path / name).write_bytes(data)
    secrets(X=KEY).hide_in(tmp_path)
    for name in ("whole", "cut"):
        assert gzip.decompress((tmp_path / name).read_bytes()) == b"a *** b"
    assert (tmp_path / "clean").read_bytes() == clean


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
