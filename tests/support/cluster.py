"""A two-node Slurm cluster on loopback. `make check-slurm` gives it namespaces of its own."""

import getpass
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from harness import ROOT, wait_until

sys.path.append(str(ROOT))
from tests.e2e.conftest import *  # noqa: E402, F403

SLURM_CONF = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
MpiDefault=none
MailProg=/bin/true
GresTypes=gpu,shard
TaskProlog={folder}/task-prolog.sh
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
SlurmdSpoolDir={folder}/%n
NodeName=one NodeHostname=localhost NodeAddr=127.0.0.1 Port=17001 CPUs=4 Gres=gpu:1,shard:8
NodeName=two NodeHostname=localhost NodeAddr=127.0.0.1 Port=17002 CPUs=4 Gres=gpu:2,shard:8
PartitionName=all Nodes=ALL Default=YES
"""

# Slurm insists on character devices, and never opens them.
GRES_CONF = """
NodeName=one Name=gpu File=/dev/null
NodeName=two Name=gpu File=/dev/zero
NodeName=two Name=gpu File=/dev/full
Name=shard Count=8
"""


def isolate():
    if [name for _, name in socket.if_nameindex() if is_up(name)] or os.getppid() != 1:
        pytest.exit("these tests need namespaces of their own: run `make check-slurm`", 2)
    socket.sethostname("localhost")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    # With 127.0.0.1 alone, getaddrinfo finds no address family configured.
    subprocess.run(["ip", "address", "add", "127.0.0.2/8", "dev", "lo"], check=True)


def is_up(interface):
    return bool(subprocess.check_output(["ip", "link", "show", interface, "up"]))


def configure(folder, build):
    (folder / "slurm.conf").write_text(SLURM_CONF.format(folder=folder, user=getpass.getuser()))
    (folder / "gres.conf").write_text(GRES_CONF)
    prolog = (ROOT / "examples/slurm/task-prolog.sh").read_text()
    prolog = prolog.replace("/usr/local/lib/libbsguard.so", str(build / "libbsguard.so"))
    prolog = prolog.replace("/dev/shm/", f"{folder}/")
    (folder / "task-prolog.sh").write_text(prolog)
    (folder / "task-prolog.sh").chmod(0o755)
    (folder / "munge.key").write_bytes(os.urandom(128))
    (folder / "munge.key").chmod(0o600)


def idle_nodes():
    words = ["sinfo", "--noheader", "--Node", "--states=idle", "--format=%N %t"]
    return subprocess.run(words, capture_output=True, text=True).stdout.split()


@pytest.fixture(scope="session", autouse=True)
def cluster(build):
    """Yields its folder, and sets SLURM_CONF."""
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    missing = [n for n in ("munged", "slurmctld", "slurmd", "srun", "ip") if not shutil.which(n)]
    if missing:
        pytest.exit(f"{missing[0]} is missing: run `scripts/setup.sh slurm`", 2)
    isolate()
    for name in [name for name in os.environ if name.startswith(("SLURM", "SBATCH", "SRUN"))]:
        del os.environ[name]

    with tempfile.TemporaryDirectory(prefix="bsguard-slurm-") as name:
        folder = Path(name)
        configure(folder, build)
        os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
        daemons = []

        def start(*argv):
            with open(folder / "log", "a") as log:
                daemons.append(subprocess.Popen(argv, cwd=folder, stdout=log, stderr=log))

        try:
            files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
            start("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
            wait_until((folder / "munge.socket").exists)
            start("slurmctld", "-D", "-c")
            start("slurmd", "-D", "-N", "one")
            start("slurmd", "-D", "-N", "two")
            wait_until(lambda: idle_nodes() == ["one", "idle", "two", "idle"], timeout=60)
            yield folder
        except AssertionError:
            pytest.exit(f"Slurm did not start:\n{(folder / 'log').read_text()}", 2)
        finally:
            for daemon in reversed(daemons):
                daemon.terminate()
                daemon.wait()
