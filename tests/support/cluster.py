"""A two-node Slurm cluster on loopback, in namespaces of its own that the tests' commands enter."""

import contextlib
import getpass
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import ROOT, wait_until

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

# The first process of the PID namespace: nothing outlives it, and it ends with its input.
DAEMONS = """
python3 -c 'import socket; socket.sethostname("localhost")'
ip link set lo up
# With 127.0.0.1 alone, getaddrinfo finds no address family configured.
ip address add 127.0.0.2/8 dev lo
munged --foreground --force --socket="$PWD/munge.socket" --key-file="$PWD/munge.key" \\
    --pid-file="$PWD/munge.pid" --seed-file="$PWD/munge.seed" &
until [ -e munge.socket ]; do sleep 0.05; done
slurmctld -D -c &
slurmd -D -N one &
slurmd -D -N two &
cat >/dev/null
exit
"""

PATH = os.environ["PATH"] + ":/usr/sbin:/sbin"
AS_USER = os.getuid() != 0
UNSHARE = ["unshare", *["--map-current-user", "--keep-caps"] * AS_USER]
UNSHARE += "--net --uts --pid --fork --kill-child --mount-proc".split()


def configure(folder, build):
    (folder / "slurm.conf").write_text(SLURM_CONF.format(folder=folder, user=getpass.getuser()))
    (folder / "gres.conf").write_text(GRES_CONF)
    prolog = (ROOT / "examples/slurm/task-prolog.sh").read_text()
    prolog = prolog.replace("/usr/local/lib/libbsguard.so", str(build / "libbsguard.so"))
    prolog = prolog.replace("\nfolder=\n", f"\nfolder={folder}/bsguard-ledgers\n")
    (folder / "task-prolog.sh").write_text(prolog)
    (folder / "task-prolog.sh").chmod(0o755)
    (folder / "munge.key").write_bytes(os.urandom(128))
    (folder / "munge.key").chmod(0o600)


def environment(folder):
    inherited = [name for name in os.environ if name.startswith(("SLURM", "SBATCH", "SRUN"))]
    unset = [f"--unset={name}" for name in inherited]
    return ["env", *unset, f"SLURM_CONF={folder}/slurm.conf", f"PATH={PATH}"]


class Cluster:
    def __init__(self, folder, pid):
        self.folder = folder
        self.pid = pid
        self.proc = Path(f"/proc/{pid}/root/proc")

    def enter(self, working_folder):
        """Put before a command, which then runs on the cluster's machine."""
        spaces = ["--net", "--uts", "--mount", f"--pid=/proc/{self.pid}/ns/pid_for_children"]
        spaces += ["--user", "--preserve-credentials"] * AS_USER
        inside = ["env", f"--chdir={working_folder}", *environment(self.folder)]
        return ["nsenter", f"--target={self.pid}", *spaces, *inside]

    def is_ready(self):
        # Until the socket is there, the namespaces may not be.
        if not (self.folder / "munge.socket").exists():
            return False
        words = ["sinfo", "--noheader", "--Node", "--states=idle", "--format=%N %t"]
        idle = subprocess.run([*self.enter("/"), *words], capture_output=True, text=True)
        return idle.stdout.split() == ["one", "idle", "two", "idle"]

    @staticmethod
    def obstacle():
        for name in "munged slurmctld slurmd srun ip unshare nsenter".split():
            if not shutil.which(name, path=PATH):
                return f"{name} is missing: run `scripts/setup.sh slurm`"
        trial = subprocess.run([*UNSHARE, "true"], capture_output=True, text=True)
        return trial.returncode and f"Slurm needs namespaces of its own: {trial.stderr}"

    @classmethod
    @contextlib.contextmanager
    def started(cls, build):
        with tempfile.TemporaryDirectory(prefix="bsguard-slurm-") as name:
            folder = Path(name)
            configure(folder, build)
            argv = [*UNSHARE, *environment(folder), "sh", "-ec", DAEMONS]
            with open(folder / "log", "w") as log:
                first = subprocess.Popen(
                    argv, cwd=folder, stdin=subprocess.PIPE, stdout=log, stderr=log
                )
            with first:
                cluster = cls(folder, first.pid)
                try:
                    wait_until(cluster.is_ready, timeout=60)
                except AssertionError:
                    first.kill()
                    log = (folder / "log").read_text()
                    raise AssertionError(f"Slurm did not start:\n{log}") from None
                yield cluster
