"""Two small ports for the tests of clusters: `demo`, with every outcome, and `bad`, unbuildable.

On the host, each script adds a line to the file $TALLY, which tells what ran and where.
"""

from tests.support import commit, write

PORT = """
    import os
    from functools import partial
    from pathlib import Path

    from rocmports.api import Case, Offer, Port, Suite, Unsupported, Verdict, publish, write_text

    def script(job, name, *argv, needs=(), **more):
        folder = Path(__file__).with_name("source")
        if job.origin == "source":
            folder, needs = job.source().path, [job.source().step, *needs]
        return job.command(
            name, "sh", folder / "script.sh", name, job.label, *argv,
            needs=needs, workspace=job.workspace, **more,
        )

    def build(job, name="compile"):
        # As in a real port, the command depends on the machine's cores.
        made = job.workspace / name / "program"
        return script(job, name, made, str(job.jobs()), *job.targets, outputs=(made,))

    def read(output):
        lines = [line.split(" ", 2) for line in output.text.splitlines()]
        return Verdict(
            cases=[Case(line[2], line[1]) for line in lines if line[0] == "case"],
            gpu_evidence="a stand-in" * ("evidence" in output.text),
            notes={line[1]: line[2] for line in lines if line[0] == "note"},
        )

    def suite(name, gpus=0, built="compile"):
        def steps(job):
            made = build(job, "broken" if job.port.id == "bad" else built)
            needs = [made]
            if gpus and job.gpus:  # As Bazel builds tests: a step with no outputs.
                needs = [script(job, "link", made.outputs[0], needs=needs)]
            yield script(job, name, made.outputs[0], needs=needs, gpus=gpus, read=read)

        return Suite(steps, gpu=bool(gpus))

    def archive(program, path, runtime):
        write_text(path, program.read_text())

    def bundle(job):
        made = build(job)
        path = job.workspace / f"demo-{job.release.name}.txt"
        function = partial(archive, made.outputs[0], path)
        packed = job.call("pack", function, needs=[made], outputs=(path,))
        yield publish(job, packed, path.name, job.settings.output / "dist" / path.name)
        yield script(job, "unpack", path, needs=[packed], read=read)

    def offer(release):
        return Offer(url=os.environ.get("UPSTREAM", ""), ref="main")

    def elsewhere(job):
        raise Unsupported("not on this release")
"""

DEMO = """
    PORT = Port(id="demo", offer=offer, suites={
        "build": Suite(lambda job: [build(job)], origins=("source",)),
        "cpu": suite("cpu"),
        "wrong": suite("wrong"),
        "gpu": suite("gpu", gpus=1),
        "slow": suite("slow", gpus=1),
        "extra": suite("extra", gpus=1, built="broken"),
        "bundle": Suite(bundle, origins=("source",)),
        "elsewhere": Suite(elsewhere),
    })
"""

BAD = """
    PORT = Port(
        id="bad",
        suites={"cpu": suite("cpu"), "gpu": suite("gpu", gpus=1)},
        offer=lambda release: Offer(prebuilt="a script"),
    )
"""

SCRIPT = r"""
    set -eu
    name=$1 label=$2 program=$3
    echo "$name $label ${SLURMD_NODENAME:-}" 2>/dev/null >>"${TALLY:-/dev/null}" || true
    case $name in
      broken) echo "error: expected a semicolon"; exit 2 ;;
      compile)
        shift 4
        mkdir -p "${program%/*}"
        printf '#!/bin/sh\necho case passed runs\necho note built-for %s\n' "$*" >"$program"
        printf 'echo note built-as %s\necho note run-as "$0"\n' "$program" >>"$program"
        printf 'echo note build %s\n' "$(cat /proc/sys/kernel/random/uuid)" >>"$program"
        chmod +x "$program"
        exit ;;
      link) exit ;;
      unpack) exec sh "$program" ;;
      wrong) echo "case failed arithmetic" ;;
      slow) while [ -e "${HOLD:-}" ]; do sleep 0.1; done ;;
    esac
    "$program"
    echo "note mask $ROCR_VISIBLE_DEVICES"
    echo "note user $(id -u)"
    echo "note devices $(ls "${DEV:-/dev}/dri" 2>/dev/null | tr '\n' ,)."
    echo "note word ${WORD:-}."
    [ "$ROCR_VISIBLE_DEVICES" = -1 ] || echo evidence
"""

OUTCOMES = {
    "demo/build": "passed",
    "demo/cpu": "passed",
    "demo/wrong": "failed",
    "demo/gpu": "passed",
    "demo/slow": "passed",
    "demo/extra": "blocked",
    "demo/bundle": "passed",
    "demo/elsewhere": "unsupported",
    "bad/cpu": "blocked",
    "bad/gpu": "blocked",
}
"""What each suite comes to, given its GPU."""


def checkout(folder, settings=""):
    """A user's repository with both ports. `demo` builds --source, or else clones $UPSTREAM."""
    write(folder / "demo.py", PORT + DEMO)
    write(folder / "bad.py", PORT + BAD)
    write(folder / "source/script.sh", SCRIPT)
    write(folder / "rocm-ports.yaml", f"ports: [demo.py, bad.py]\n{settings}")
    return folder


def upstream(folder):
    """The address of a repository for `demo`, whose default source it becomes as $UPSTREAM."""
    return commit(write(folder / "script.sh", SCRIPT).parent).as_uri()


def by_id(document):
    return {cell["id"]: cell for cell in document["cells"]}


def expected(cell_id):
    port, _, _, suite = cell_id.split("/")
    return OUTCOMES[f"{port}/{suite}"]
