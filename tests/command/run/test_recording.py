"""What enters a run's record: no secret, and each finished cell at once."""

import json

from rocmports.results import record
from tests.support import eventually, write

PORT = """
    from rocmports.api import OUT, Metric, Offer, Port, Suite, Verdict

    URL = "https://me:" + "sesame99@host/a"
    SCRIPT = '''cat >"$0/junit.xml" <<END
    <testsuite name="s"><testcase name="get[$URL]"><failure>used $HF_TOKEN
    at $URL</failure></testcase><testcase name="as $HF_TOKEN"/></testsuite>
    END'''

    def read(output):
        metrics = [Metric(f"speed of {URL}", [1.0], "MB/s", True)]
        return Verdict(cases=output.cases("junit.xml"), metrics=metrics, notes={"from": URL})

    def suite(job):
        return [job.command("leak", "sh", "-c", SCRIPT, OUT, env={"URL": URL}, read=read)]

    PORT = Port(id="leaky", suites={"all": Suite(suite)}, offer=lambda _: Offer(prebuilt="sh"))
"""


def test_no_secret_reaches_a_record_or_a_report(toy):
    write(toy.cwd / "leaky.py", PORT)
    write(toy.cwd / "rocm-ports.yaml", "ports: [leaky.py]")
    write(toy.cwd / "rocm-ports-expected.yaml", "- {test: 'http://me:sesame99@x', reason: r}")
    passed = '<testsuite><testcase name="get[https://me:sesame99@host/a]"/></testsuite>'
    baseline = "--baseline", write(toy.cwd / "old.xml", passed)
    toy.env["HF_TOKEN"] = "hf_abracadabra"
    done = toy("leaky.test", "--env", "HF_TOKEN=hf_abracadabra", *baseline, "--json", status=1)
    (change,) = json.loads(done.stdout)["regressed"]
    assert change["test"] == "get[https://***@host/a]"
    written = {path.name: path.read_text() for path in toy.record()["folder"].glob("*.*")}
    assert {"run.json", "report.html", "junit.xml", "comparison.json", "summary.md"} <= {*written}
    for name, text in {**written, "the output": done.text}.items():
        assert "sesame99" not in text and "abracadabra" not in text, name

    for again in (change["command"][1:], ["run", "--rerun", "failed"]):
        cases = toy.cells(*again, status=1)["all"]["cases"]
        assert (cases[0]["name"], cases[0]["message"][:8]) == (change["test"], "used ***")


def test_a_kill_loses_no_cell_of_a_large_run(toy, tmp_path):
    hang, starts = write(tmp_path / "hang"), tmp_path / "starts"
    script = f"""echo $0 >>{starts}; [ $0 = third -a -e {hang} ] && sleep 600
        seq -f 'case test%g passed' 5000"""
    flags = "--suite=cpu,second,third", "--jobs=3", "--script", script
    with toy.start("toy.test", *flags) as child:
        (path,) = eventually(lambda: [*toy.cwd.glob(f"runs/*/{record.JOURNAL}")])
        eventually(lambda: len(record.load(path.parent).cells) == 2)
        eventually(lambda: "third" in starts.read_text())
        child.kill()
    assert len(toy.record()["cells"]) == 1
    assert "2 passed, 1 unfinished" in toy("report.show", status=None).stdout
    hang.unlink()
    toy("run", "--resume", path.parent)
    assert sorted(starts.read_text().split()) == ["cpu", "second", "third", "third"]
    assert [len(cell["cases"]) for cell in toy.record()["cells"]] == [5000] * 3
    assert not path.exists()


def test_no_secret_reaches_what_a_build_hands_over(toy):
    builds = PORT.replace("read=read)", 'read=read, outputs=(job.workspace / "made",))')
    write(toy.cwd / "leaky.py", builds)
    write(toy.cwd / "rocm-ports.yaml", "ports: [leaky.py]")
    toy.env["HF_TOKEN"] = "hf_abracadabra"
    plan = toy.json("matrix.export", "--port=leaky", "--env=HF_TOKEN=***")
    toy("matrix.run", plan["plan"], "--part", plan["parts"][0]["name"], status=1)
    (path,) = toy.cwd.glob("runs/matrix/builds/*/build.json")
    assert "used ***" in path.read_text() and "abracadabra" not in path.read_text()


def test_no_secret_stays_in_a_log_or_in_what_a_step_wrote(toy):
    script = 'echo "${INDEX#*me:}" $SSH_KEY | tee "$1/said"; echo case one passed'
    flags = "--env=INDEX=https://me:sesame99@host/a", "--env=SSH_KEY=first-line\nsecond-line"
    toy("toy.test", "--suite=cpu", "--script", script, *flags)
    folder = toy.record()["folder"]
    (said,), (log,) = folder.glob("steps/*/said"), folder.glob("logs/*cpu.log")
    assert said.read_text() == "***@host/a *** ***\n" and said.read_text() in log.read_text()


def test_no_secret_stays_in_the_way_that_xml_or_json_writes_it(toy):
    script = r"""printf '%s %s' 'sesame&amp;&lt;&quot;9' 'sesame&<\"9' >"$1/said" """
    script += "; echo case one passed"
    toy("toy.test", "--suite=cpu", "--script", script, '--env=HF_TOKEN=sesame&<"9')
    (said,) = toy.record()["folder"].glob("steps/*/said")
    assert said.read_text() == "*** ***"
