"""Debian's Slurm on loopback: one controller, and nodes whose GPUs are stand-ins. It takes root."""

import os
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

from tests.support import eventually, stand_in_gpus, write

NODES = {
    "plain": (None, ()),
    "instinct": ("mi300x", ("gfx942", "gfx942")),
    "radeon": ("gfx1100", ("gfx1100",)),
}
"""Each node's name for its GPUs, and their targets."""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Cluster:
    def __init__(self, folder):
        self.folder, self.daemons = folder, {}
        self.env = {"SLURM_CONF": str(folder / "slurm.conf")}

    def __enter__(self):
        try:
            self._configure()
            munge = [f"--{name}-file={self.folder}/munge.{name}" for name in ("key", "pid", "seed")]
            self.ask("/usr/sbin/mungekey", f"--keyfile={self.folder}/munge.key")
            self._start(
                "munged", "--foreground", "--force", f"--socket={self.folder}/munge", *munge
            )
            eventually((self.folder / "munge").exists)
            self._start("slurmctld", "-D")
            for node in NODES:
                self.boot(node)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for name in reversed(list(self.daemons)):
            self.kill(name)

    def _configure(self):
        folder, host = self.folder, socket.gethostname().partition(".")[0]
        nodes, gres, prolog = [], [], ["#!/bin/sh", "case $SLURMD_NODENAME in"]
        for name, (kind, targets) in NODES.items():
            env = stand_in_gpus(folder / name, *targets, devices=True)
            exports = "; ".join(f"echo export {key}={value}" for key, value in env.items())
            prolog.append(f"{name}) {exports} ;;")
            nodes.append(
                f"NodeName={name} NodeHostname={host} NodeAddr=127.0.0.1 Port={free_port()} CPUs=8 "
                + f"Gres=gpu:{kind}:{len(targets)}" * bool(kind)
            )
            gres += [
                f"NodeName={name} Name=gpu Type={kind} File={path} Flags=amd_gpu_env"
                for path in sorted(env["ROCMPORTS_DEV"].glob("dri/*"))
            ]
        write(folder / "prolog", "\n".join([*prolog, "esac\n"]), executable=True)
        write(folder / "gres.conf", "\n".join([*gres, ""]))
        settings = f"""
            ClusterName=test
            SlurmctldHost={host}(127.0.0.1)
            SlurmctldPort={free_port()}
            CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
            SlurmUser=root
            AuthInfo=socket={folder}/munge
            StateSaveLocation={folder}/state
            SlurmctldPidFile={folder}/slurmctld.pid
            SlurmdSpoolDir={folder}/spool-%n
            SlurmdPidFile={folder}/slurmd-%n.pid
            SlurmdParameters=config_overrides
            SlurmdTimeout=12
            ProctrackType=proctrack/linuxproc
            TaskPlugin=task/none
            TaskProlog={folder}/prolog
            MpiDefault=none
            MailProg=/bin/true
            SelectType=select/cons_tres
            SelectTypeParameters=CR_CPU
            SchedulerParameters=batch_sched_delay=0,sched_interval=1
            ReturnToService=2
            GresTypes=gpu
        """
        partitions = [
            "PartitionName=gpus Nodes=instinct,radeon Default=YES",
            "PartitionName=cpus Nodes=plain",
        ]
        write(folder / "slurm.conf", "\n".join([*settings.split(), *nodes, *partitions, ""]))

    def _start(self, program, *argv, name=None):
        name = name or program
        with (self.folder / f"{name}.log").open("a") as log:
            self.daemons[name] = subprocess.Popen(
                [f"/usr/sbin/{program}", *argv],
                env=os.environ | self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def ask(self, *argv):
        done = subprocess.run(argv, env=os.environ | self.env, capture_output=True, text=True)
        return done.stdout.strip()

    def boot(self, node):
        self._start("slurmd", "-D", "-N", node, name=node)
        eventually(lambda: self.ask("sinfo", "-hN", "-n", node, "-o", "%t") == "idle")

    def kill(self, name):
        """Cut the power to a daemon, and if it is a node's, to the jobs on that node."""
        daemon = self.daemons.pop(name)
        doomed = {daemon.pid}
        marks = {f"SLURMD_NODENAME={name}", *(f"{k}={v}" for k, v in self.env.items())}
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if marks <= set((process / "environ").read_text(errors="replace").split("\0")):
                    parent = int((process / "stat").read_text().rpartition(")")[2].split()[1])
                    keeper = Path(f"/proc/{parent}/comm").read_text() == "slurmstepd\n"
                    doomed |= {int(process.name), *[parent] * keeper}
        for number in (signal.SIGSTOP, signal.SIGKILL):  # So that none reports another's death.
            for pid in doomed:
                with suppress(ProcessLookupError):
                    os.kill(pid, number)
        daemon.wait()

    def states(self):
        """The latest job of each name."""
        rows = self.ask("squeue", "-h", "--states=all", "--sort=i", "-o", "%j %T").splitlines()
        return dict(row.split() for row in rows)
