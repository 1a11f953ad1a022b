"""The job steps of a claim: the holders, which last, and a short one for each command."""

from __future__ import annotations

import inspect
import shlex
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass

from ....module_utils import _holder
from ..._errors import BadInput
from ..._evidence.unreachable import ALLOCATION_ENDED
from ..._wording import count, printable
from . import listings
from .login import Login, NoLogin, last_words

#: The holders end, and with them the job, once the controller has been silent for this long.
IDLE_SECONDS = 15 * 60
_START_SECONDS = 60
_LOGIN_ATTEMPTS = 4
_READY = "gpuqual: ready"
_NO_HOLDER = "gpuqual: no holder"
_STEP_LIMIT = "Step limit reached"


class NodeLost(Exception):
    """A command did not run to its end on the node. The message says why, in one line."""


@dataclass(frozen=True)
class Steps:
    login: Login
    job: str
    claim: str

    @property
    def _folder(self) -> str:
        return f"/tmp/{self.claim}"

    def holders(self, nodes: Sequence[str] | None = None) -> str:
        """Return the command that runs a holder on each of these nodes, or on all of the job's, and fails with it."""
        folder = self._folder
        start = f'mkdir -m 700 {folder} && printf %s "$0" >{folder}/holder.py'
        hold = f"python3 -IS {folder}/holder.py hold {folder} {IDLE_SECONDS}"
        script = f"{start} && {hold}; status=$?; rm -rf {folder}; exit $status"
        # The shell must outlive Slurm's SIGTERM, or the step would end before the holder has tidied up.
        words = ["sh", "-c", f"trap : TERM; {script}", inspect.getsource(_holder)]
        return f"{self._srun(nodes, name=self.claim)} {shlex.join(words)}"

    def greet(self, nodes: Sequence[str]) -> dict[str, int | None]:
        """Wait for the holders, and return the locked memory that the job has on each node that answered, in bytes."""
        folder = self._folder
        python = "command -v python3 >/dev/null || { echo python3 was not found on $SLURMD_NODENAME >&2; exit 1; }"
        wait = f"for _ in $(seq {_START_SECONDS * 5}); do [ -S {folder}/{_holder.SOCKET} ] || sleep 0.2; done"
        answer = self._relay(f"echo {_READY} $SLURMD_NODENAME ${_holder.MEMLOCK_VARIABLE}")
        script = f"{self._srun(nodes)} sh -c {shlex.quote(f'{python}; {wait}; {answer}')}"
        try:
            done = self.login.run(script, seconds=3 * _START_SECONDS)
        except subprocess.TimeoutExpired as late:  # one node that has died must not cost all the others
            done = subprocess.CompletedProcess(script, 1, late.stdout or b"", late.stderr or b"")
        lines = done.stdout.decode(errors="replace").splitlines()
        answers = [line.removeprefix(_READY).split() for line in lines if line.startswith(_READY)]
        if not answers:
            why = last_words(done.stderr) or "no reason given"
            raise BadInput(f"job {self.job} has {count(len(nodes), 'node')}, but nothing starts on them: {why}")
        return {words[0]: int(words[1]) if words[1].isdecimal() else None for words in answers if len(words) == 2}

    def run(self, node: str, command: str, stdin: bytes) -> tuple[int, bytes, bytes]:
        """Run a shell command on the node, and return its status, its output and its errors. Raises NodeLost."""
        script = f"{self._srun([node])} sh -c {shlex.quote(self._relay(command))}"
        try:
            done = self._once_logged_in(script, stdin)
            output, ended, status = done.stdout.rpartition(_holder.ENDED.encode())
            if ended and status.strip().lstrip(b"-").isdigit():
                return int(status), output, done.stderr
            raise NodeLost(self._why_lost(node, done.stderr))
        except BadInput as error:
            raise NodeLost(str(error)) from None

    def _once_logged_in(self, script: str, stdin: bytes) -> subprocess.CompletedProcess[bytes]:
        """Run the script. sshd drops some of many logins that come at once, so a failed one is tried again."""
        for attempt in range(1, _LOGIN_ATTEMPTS):
            try:
                return self.login.run(script, stdin=stdin)
            except NoLogin:
                time.sleep(attempt)
        return self.login.run(script, stdin=stdin)

    def _why_lost(self, node: str, stderr: bytes) -> str:
        job = next((job for job in listings.jobs(self.login) if job.id == self.job), None)
        listed = next((it for it in listings.nodes(self.login) if it.name == node), None)
        is_down = listed is not None and listed.is_down
        if job and job.is_running and node in job.nodes:
            if _NO_HOLDER.encode() in stderr:
                return f"{ALLOCATION_ENDED}gpuqual's step in job {self.job} no longer runs on this node"
            if _STEP_LIMIT.encode() in stderr:
                return f"{ALLOCATION_ENDED}job {self.job} has had as many steps as Slurm's MaxStepCount allows"
            if not is_down:
                return last_words(stderr) or "the step was cut off"
        if listed and is_down:
            return printable(f"{ALLOCATION_ENDED}Slurm has this node {listed.condition}")
        state = job.state if job and job.is_over else "ended"
        return printable(f"{ALLOCATION_ENDED}Slurm's job {self.job} is {state}")

    def _relay(self, command: str) -> str:
        """Return a shell script that hands the command to this node's holder. Anyone can make a folder in /tmp."""
        folder = self._folder
        is_ours = f"[ -O {folder} ] && [ -S {folder}/{_holder.SOCKET} ] || {{ echo {_NO_HOLDER} >&2; exit 1; }}"
        return f"{is_ours}; exec python3 -IS {folder}/holder.py relay {folder} {shlex.quote(command)}"

    def _srun(self, nodes: Sequence[str] | None, *, name: str = "gpuqual") -> str:
        """Return the start of a step with one task on each node. No node's failure ends the others' tasks."""
        words = ["srun", f"--job-name={name}", "--overlap", "--whole", "--mpi=none", "--ntasks-per-node=1"]
        words += ["--no-kill", "--kill-on-bad-exit=0", "--wait=0", "--export=ALL", "--chdir=/tmp", "--quiet"]
        if nodes:
            words += [f"--jobid={self.job}", f"--nodelist={listings.collect(list(nodes))}"]
            words += [f"--nodes={len(nodes)}", f"--ntasks={len(nodes)}"]
        return shlex.join(words)
