"""A port for a small project whose tests depend on the version of HIP, and need no GPU."""

from rocmports.api import OUT, Metric, Port, Suite, Verdict, read_junit


def build(job):
    source, program = job.source(), job.workspace / "checks"
    argv = "hipcc", f"--offload-arch={job.targets[0]}", source.path / "checks.cpp", "-o", program
    return job.command(
        "compile", *argv, needs=[source.step], outputs=(program,), workspace=job.workspace
    )


def read(output):
    times = [float(word) for word in (output.folder / "times.txt").read_text().split()]
    return Verdict(
        cases=read_junit(output.folder / "junit.xml"),
        metrics=[Metric("hipGetErrorName", times, "ns", higher_is_better=False)],
    )


def checks(job):
    state = job.workspace / "state"
    argv = job.workspace / "checks", OUT, state, *job.tests
    yield job.command("checks", *argv, needs=[build(job)], writable=[state], read=read)


PORT = Port(id="hip", suites={"checks": Suite(checks, origins=("source",))})
