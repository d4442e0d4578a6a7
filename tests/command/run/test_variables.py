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
    echo "$OF_PORT $OF_SUITE $PGPASSWORD $OF_FILE" | iconv -t UTF-16 >"$1/wide"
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
    lines = {"N=***", "MODE=***", "HIP_LAUNCH_BLOCKING=1", "1 test was fast; N is 1"}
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
    assert names("toy.test", *script, "--env=N=4", "--env=M=5", "--harmless-env=M") == ["4-5"]
    record = toy.record()
    assert "N=4" not in stored(toy) and "M=5" in record["settings"]["env"]
    toy.env["N"] = "unrelated"
    assert names("run", "--rerun=failed") == ["4-5"]
    assert names("run", "--rerun=failed", "--env=M=6") == ["4-6"]

    elsewhere = *record["cells"][0]["repeat"][1:], f"--cache-dir={tmp_path / 'other'}"
    write(toy.cwd / "rocm-ports.yaml", "ports: [toy.py]\nenv: N=9")
    del toy.env["N"]
    assert "Export N" in toy(*elsewhere, status=2).stderr
    assert names(*elsewhere, "--env=N=4") == ["4-5"]
    toy.env["N"] = "4"
    assert names(*elsewhere) == ["4-5"]


def test_a_job_reads_the_settings_file_again_and_is_given_the_rest(toy, tmp_path):
    write(toy.cwd / "rocm-ports.yaml", "ports: [toy.py]\nenv: N=4, HF_TOKEN=sesame")
    flags = "--port=toy", "--suite=cpu", "--script", "echo case $N-${#HF_TOKEN} passed"
    assert "value of N" in toy("matrix.export", *flags, "--env=N=5", "--dry-run").stderr
    exported = toy("matrix.export", *flags, "--json")
    plan = json.loads(exported.stdout)
    parts = ",".join(part["name"] for part in plan["parts"])
    toy("matrix.run", plan["plan"], "--part", parts, f"--cache-dir={tmp_path / 'other'}")
    assert '"4-6"' in stored(toy) and "value of N" not in exported.stderr
    assert "sesame" not in stored(toy) and "N=4" not in stored(toy)
