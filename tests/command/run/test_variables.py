"""No value that may be secret is stored, and what needs one again gets the same or refuses."""

import json

from tests.support import write

PORT = """
    ports:
      - id: app
        source: .
        env: {OF_PORT: port-sesame}
        suites:
          unit:
            run: [sh, check.sh, "{out}"]
            env: {OF_SUITE: suite-sesame}
          hangs:
            run: [sh, -c, "env >$0/env; env; sleep 600", "{out}"]
            default: false
"""
CHECK = """
    env | tee "$1/env"
    echo "$PGPASSWORD" | iconv -t UTF-16 >"$1/wide"
    echo "1 test was fast; N is $N"
    exit 1
"""


def stored(toy):
    found = (path for path in toy.cwd.glob("runs/**/*") if path.is_file())
    return b"".join(path.read_bytes().replace(b"\0", b"") for path in found).decode("latin-1")


def test_no_value_is_stored_or_printed(toy):
    write(toy.cwd / "rocm-ports.yaml", PORT)
    write(toy.cwd / "check.sh", CHECK)
    toy.env["SLURM_JWT"] = "host-sesame"
    flags = "app.test", "--env=PGPASSWORD=sesame1", "--env=N=1", "--env=MODE=fast"
    flags += "--env=HIP_LAUNCH_BLOCKING=1", "--engine-arg=--env=A=engine-sesame"
    said = toy(*flags, "--dry-run", "--json").text
    said += toy(*flags, "--suite=unit,hangs", "--timeout=1", "--verbose", status=1).text
    assert "sesame" not in said + stored(toy)
    (log,) = toy.cwd.glob("runs/*/logs/*unit.log")
    lines = {"N=1", "MODE=***", "HIP_LAUNCH_BLOCKING=1", "1 test was fast; N is 1"}
    assert lines <= set(log.read_text().splitlines())
    assert len([*toy.cwd.glob("runs/*/steps/*/env")]) == 2

    write(toy.cwd / "rocm-ports.yaml", PORT.replace("suite-sesame", "other"))
    said = toy("run", "--resume", log.parents[1], *flags[1:], status=2).stderr
    assert "a variable in the settings file's ports changed" in said


def test_the_shipped_ports_set_only_harmless_variables(cli):
    steps = cli.json("run", "--rocm=7.2", "--gfx=gfx942", "--dry-run")["steps"]
    env = {variable for step in steps for variable in step.get("env", {}).items()}
    assert env and [name for name, value in env if "***" in value] == []


def test_a_repeat_gets_the_same_values_or_refuses(toy, tmp_path):
    def names(*argv):
        return [case["name"] for case in toy.cells(*argv, status=1)["cpu"]["cases"]]

    script = "--suite=cpu", "--script", "echo case $N-$M failed"
    cache = f"--cache-dir={tmp_path / 'first'}"
    assert names("toy.test", *script, "--env=N=four", "--env=M=5", cache) == ["four-5"]
    record = toy.record()
    assert "N=four" not in stored(toy) and "M=5" in record["settings"]["env"]
    toy.env["N"] = "unrelated"
    repeat = record["cells"][0]["repeat"][1:]
    assert names(*repeat) == names("run", "--rerun=failed") == ["four-5"]
    assert names("run", "--rerun=failed", "--env=M=6") == ["four-6"]

    elsewhere = *repeat[:-1], f"--cache-dir={tmp_path / 'other'}"
    write(toy.cwd / "rocm-ports.yaml", "ports: [toy.py]\nenv: N=9")
    del toy.env["N"]
    assert "Export N" in toy(*elsewhere, status=2).stderr
    assert names(*elsewhere, "--env=N=four") == ["four-5"]
    toy.env["N"] = "mine"
    done = toy(*elsewhere, status=1)
    assert "mine-5" in done.stdout and done.stderr.count("your variable N is used") == 1


def test_a_test_whose_name_holds_a_secret_is_found_by_its_real_name(toy):
    write(toy.cwd / "rocm-ports-expected.yaml", "- {test: on-postgres, reason: r}")
    flags = "--suite=cpu", "--env=PGPASSWORD=postgres", "--script", "echo case on-postgres failed"
    assert "matches no test" not in toy("toy.test", *flags).text
    (case,) = toy.cells("toy.test", *flags, "--test=on-postgres")["cpu"]["cases"]
    assert (case["name"], case["outcome"]) == ("on-***", "expected-failure")


def test_a_job_reads_the_settings_file_again_and_is_given_the_rest(toy, tmp_path):
    write(toy.cwd / "rocm-ports.yaml", "ports: [toy.py]\nenv: N=four, HF_TOKEN=sesame")
    flags = "--port=toy", "--suite=cpu", "--script", "echo case $N-${#HF_TOKEN} passed"
    assert "value of N" in toy("matrix.export", *flags, "--env=N=five", "--dry-run").stderr
    exported = toy("matrix.export", *flags, "--json")
    plan = json.loads(exported.stdout)
    parts = ",".join(part["name"] for part in plan["parts"])
    toy("matrix.run", plan["plan"], "--part", parts, f"--cache-dir={tmp_path / 'other'}")
    assert '"four-6"' in stored(toy) and "value of N" not in exported.stderr
    assert "sesame" not in stored(toy) and "N=four" not in stored(toy)


def test_a_build_that_holds_a_token_is_not_handed_over(toy):
    port = """
        ports:
          - id: app
            source: .
            build: {run: [[sh, -c, "echo $HF_TOKEN $COMMIT >made"]]}
            suites: {unit: {run: ["true"], gpu: true}}
    """
    write(toy.cwd / "rocm-ports.yaml", port)
    toy.env |= {"HF_TOKEN": "hf_abracadabra", "COMMIT": "abcdef0123456789"}

    def build(name, status):
        flags = "--gfx=gfx942", "--runner=gfx942=x", f"--env={name}=***", f"--folder=runs/{name}"
        plan = toy.json("matrix.export", *flags)
        return toy("matrix.run", plan["plan"], "--part", plan["parts"][0]["name"], status=status)

    assert "made holds the value of HF_TOKEN" in build("HF_TOKEN", 2).text
    assert not [*toy.cwd.glob("runs/*/builds/*/files.tar.zst")]
    build("COMMIT", 0)
    assert [*toy.cwd.glob("runs/*/builds/*/files.tar.zst")]
