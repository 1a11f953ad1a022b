"""A claim on Slurm's nodes: a job of our own, or a step in a job that the user holds."""

from __future__ import annotations

import functools
import math
import os
import shlex
import time
from collections.abc import Collection
from typing import Any, ClassVar, Literal

from pydantic import Field, field_validator, model_validator

from ... import _collection
from ..._errors import BadInput
from ..._evidence.placement import Placement
from ..._hosts import target
from ..._wording import count, duration, printable, some
from ..scheduler import CLAIM, Node, Options, Scheduler
from . import choosing, listings
from .choosing import Pool
from .listings import Job
from .login import Login
from .steps import IDLE_SECONDS, Steps

#: A job that can start at once may still wait for the scheduler's next pass, which by default is a minute away.
_SCHEDULING_SECONDS = 70
_RELEASE_SECONDS = 60
#: sshd allows ten sessions on one connection.
_NODES_PER_CHANNEL = 8
_ONLY_FOR_NEW_JOBS = ("partition", "account", "reservation", "sbatch_arguments", "time_limit")


class SlurmOptions(Options):
    login: str = ""
    ssh_arguments: str = ""
    partition: str | None = None
    account: str | None = None
    reservation: str | None = None
    sbatch_arguments: str = ""
    job: int | None = Field(default=None, ge=1)

    @property
    def own_job(self) -> str | None:
        """The user's job to run in: the one that is named, or else the one that this process is in."""
        if self.job:
            return str(self.job)
        return None if self.login or self._for_a_new_job else os.environ.get("SLURM_JOB_ID")

    @property
    def says_how_many(self) -> bool:
        return super().says_how_many or bool(self.own_job)

    @property
    def _for_a_new_job(self) -> list[str]:
        return [name for name in _ONLY_FOR_NEW_JOBS if getattr(self, name)]

    @field_validator("login")
    @classmethod
    def _require_destination(cls, login: str) -> str:
        if login and not target.match(login):
            raise ValueError(f"{login!r} is not [USER@]HOST[:PORT]")
        return login

    @field_validator("ssh_arguments", "sbatch_arguments")
    @classmethod
    def _as_a_shell_would_split(cls, arguments: str) -> str:
        shlex.split(arguments)
        return arguments

    @model_validator(mode="after")
    def _require_one_job(self) -> SlurmOptions:
        if self.job and self._for_a_new_job:
            raise ValueError(f"{self._for_a_new_job[0]} is for a new job, and job names one that exists")
        return self


class Slurm(Scheduler[SlurmOptions]):
    name = "slurm"
    title = "Slurm"
    options_type = SlurmOptions
    flags: ClassVar = {
        "--slurm": {
            "dest": "login",
            "nargs": "?",
            "const": "",
            "metavar": "USER@LOGIN",
            "help": "get the nodes from Slurm: here, or through SSH to this login node",
        },
        "--partition": {"metavar": "NAME", "help": "default: Slurm's own, or else the one that has the GPUs"},
        "--account": {"metavar": "NAME", "help": "the account to charge"},
        "--reservation": {"metavar": "NAME", "help": "take the nodes from this reservation"},
        "--sbatch-arguments": {"metavar": "WORDS", "help": "more for sbatch, as in --sbatch-arguments=--qos=high"},
        "--job": {"type": int, "metavar": "ID", "help": "use this job of yours; default: the one you are in"},
    }
    variables: ClassVar = {"ansible_connection": f"{_collection.NAME}.srun"}

    def __init__(self, options: SlurmOptions, claim: str) -> None:
        super().__init__(options, claim)
        self._login = Login(options.login, options.ssh_arguments)
        #: Only the process that submitted the claim has these.
        self._seconds = 0.0
        self._waited_for = ""
        self._renewed = time.monotonic()

    def submit(self, seconds: float) -> None:
        self._seconds = seconds
        if self.options.own_job:
            self._start_in(self._own_job())
            return
        pool = self._pool()
        allowed = pool.candidates[0].most_seconds or seconds
        if allowed < seconds:
            limit = f"the partition {printable(pool.partition)} allows a job {duration(allowed)}"
            if self.options.time_limit:
                raise BadInput(f"{limit}, and --time-limit is {duration(seconds)}")
            self.notes.append(f"{limit}. If the run needs more, --continue goes on from there.")
            self._seconds = allowed
        if pool.obtainable:
            self._submit_job(pool, least=pool.obtainable)

    def progress(self) -> str | None:
        job = self._job()
        if job is None or job.is_running:
            return None
        _require_waiting_or_running(job)
        self._waited_for = "" if job.reason == "None" else f" ({job.reason.strip('()')})"
        if job.state == "CONFIGURING":
            return f"job {job.id} has its nodes, which are starting up"
        pool = self._pool()
        free = sum(node.is_free for node in pool.candidates)
        return f"job {job.id} is queued for {count(pool.obtainable, 'node')}{self._waited_for}, with {free:,} idle"

    def stop_waiting(self) -> None:
        """Ask again, for as many of the nodes as are free."""
        job = self._job()
        pool = self._pool()
        if job is None or job.is_running or not any(node.is_free for node in pool.candidates):
            return
        self.release()
        self._submit_job(pool, least=1)
        deadline = time.monotonic() + _SCHEDULING_SECONDS
        while (job := self._job()) and job.is_waiting and time.monotonic() < deadline:
            time.sleep(1)

    def nodes(self) -> list[Node]:
        steps, held = self._held()
        if self._seconds and not held and (job := self._job()):
            _require_waiting_or_running(job)
        memlock = steps.greet(held) if steps else {}
        cluster = {node.name: node for node in listings.nodes(self._login)}
        switches = listings.switches(self._login)
        counts_gpus = any(node.gpus for node in cluster.values())

        def placement(name: str, state: Literal["held", "down", "busy"], reason: str = "") -> Placement:
            gpus = cluster[name].gpus if counts_gpus and name in cluster else None
            facts: dict[str, Any] = {"gpus": gpus, "switch": switches.get(name), "memlock": memlock.get(name)}
            return Placement(scheduler=self.title, state=state, reason=reason, **facts)

        found = [Node(name, placement(name, "held"), self._route(steps, place)) for place, name in enumerate(held)]
        if self._seconds and not self.options.own_job:
            for node in self._pool().withheld(held):
                queued = f"it is {node.condition}, and the job was still queued{self._waited_for}"
                lost = placement(node.name, "down", node.condition)
                found.append(Node(node.name, lost if node.is_down else placement(node.name, "busy", queued)))
        return found

    def renew(self) -> None:
        """Call on the holders now and then. Each call is a step, and a job may have only so many."""
        if time.monotonic() - self._renewed > IDLE_SECONDS / 4:
            steps, held = self._held()
            if steps:
                steps.greet(held)
            self._renewed = time.monotonic()

    def release(self) -> None:
        """Cancel our job, or only our step in the user's, and wait for Slurm to end it."""
        deadline = time.monotonic() + _RELEASE_SECONDS
        cancelled: set[str] = set()
        while remaining := self._remaining():
            if time.monotonic() > deadline:
                raise BadInput(f"Slurm is still ending {some(remaining)}")
            for name in set(remaining) - cancelled:
                # A step would get SIGKILL at once, and leave its files behind. One that has just ended is no error.
                self._login.run(shlex.join(["scancel", *(["--signal=TERM"] if "." in name else []), name]))
                cancelled.add(name)
            time.sleep(0.5)

    def claims(self) -> list[str]:
        """Return the user's claims; with the option `job`, only the one that uses that job."""
        job_of = {job.name: job.id for job in listings.jobs(self._login) if not job.is_over}
        job_of |= {step.name: step.job for step in listings.steps(self._login)}
        ours = [name for name in job_of if CLAIM.fullmatch(name)]
        return [name for name in ours if not self.options.job or job_of[name] == str(self.options.job)]

    def _submit_job(self, pool: Pool, *, least: int) -> None:
        minutes = math.ceil(self._seconds / 60)
        # If the controller's machine vanishes, the job leaves the queue once it could no longer end by then.
        latest = minutes + math.ceil((self.options.queue_timeout + IDLE_SECONDS) / 60)
        words = ["--parsable", f"--job-name={self.claim}", f"--nodes={least}-{pool.obtainable}", "--ntasks-per-node=1"]
        words += ["--exclusive", "--mem=0", f"--time={minutes}", f"--deadline=now+{latest}minutes"]
        words += ["--no-kill", "--no-requeue", "--chdir=/tmp", "--output=/dev/null", "--export=ALL"]
        # An exclusive job gets all of a node's GPUs, but only if it asks for some.
        gpus = min(node.gpus for node in pool.in_service)
        optional = {
            "partition": pool.partition,
            "gres": gpus and f"gpu:{gpus}",
            "exclude": listings.collect(pool.others),
            "account": self.options.account,
            "reservation": self.options.reservation,
        }
        words += [f"--{option}={value}" for option, value in optional.items() if value]
        # If no holder starts, the job stays for a while, so that we can find out why.
        script = f"#!/bin/sh\n{Steps(self._login, '', self.claim).holders()} || sleep {_SCHEDULING_SECONDS}\n"
        self._login.ask("sbatch", *words, *shlex.split(self.options.sbatch_arguments), stdin=script)

    def _start_in(self, job: Job) -> None:
        """Start the holders in the user's job. Their srun must outlive our connection."""
        if any(step.job == job.id and CLAIM.fullmatch(step.name) for step in listings.steps(self._login)):
            raise BadInput(f"another gpuqual run is using job {job.id}. Wait for it, or end it with gpuqual stop.")
        holders = Steps(self._login, job.id, self.claim).holders(self._chosen_of(job))
        self._login.ask("sh", "-c", f"setsid -f {holders} </dev/null >/dev/null 2>&1")

    def _own_job(self) -> Job:
        number = self.options.own_job
        job = next((job for job in listings.jobs(self._login) if job.id == number), None)
        if job is None or not job.is_running:
            raise BadInput(printable(f"job {number} is {job.state if job else 'not one of yours, or has ended'}"))
        return job

    def _chosen_of(self, job: Job) -> list[str]:
        """Return the nodes to test in the user's job. Others' work on a shared node would be measured too."""
        among = listings.expand(self.options.nodelist) if self.options.nodelist else job.nodes
        if outside := sorted(set(among) - set(job.nodes)):
            raise BadInput(printable(f"job {job.id} does not hold {some(outside)}"))
        if len(among) < (self.options.nodes or 0):
            raise BadInput(f"job {job.id} has {count(len(among), 'node')} to test, and not {self.options.nodes:,}")
        chosen = among[: self.options.nodes]
        granted = listings.granted_gpus(self._login, job.id)
        for node in listings.nodes(self._login):
            if node.name in chosen and granted.get(node.name, 0) < node.gpus:
                share = f"{granted.get(node.name, 0)} of the {count(node.gpus, 'GPU')} of {printable(node.name)}"
                remedy = f"Ask for whole nodes: salloc --exclusive --mem=0 --gpus-per-node={node.gpus}"
                raise BadInput(f"job {job.id} holds {share}. {remedy}")
        return chosen

    def _job(self) -> Job | None:
        """Return the latest job that was submitted for this claim."""
        return next((job for job in reversed(listings.jobs(self._login)) if job.name == self.claim), None)

    def _held(self) -> tuple[Steps | None, list[str]]:
        """Return the way to the claim's nodes, if it has any, and their names."""
        if self._seconds and self.options.own_job:  # its step may not be listed yet
            own = self._own_job()
            return Steps(self._login, own.id, self.claim), self._chosen_of(own)
        if job := self._job():
            return (Steps(self._login, job.id, self.claim), job.nodes) if job.is_running else (None, [])
        step = next((step for step in listings.steps(self._login) if step.name == self.claim), None)
        return (Steps(self._login, step.job, self.claim), step.nodes) if step else (None, [])

    def _remaining(self) -> list[str]:
        """Return the ids of the claim's jobs that have not ended, or else of its steps."""
        jobs = [job.id for job in listings.jobs(self._login) if job.name == self.claim and not job.is_over]
        return jobs or [step.id for step in listings.steps(self._login) if step.name == self.claim]

    def _pool(self) -> Pool:
        cluster = listings.nodes(self._login)
        return choosing.choose(cluster, partition=self.options.partition, among=self._among, wanted=self.options.nodes)

    @functools.cached_property
    def _among(self) -> Collection[str] | None:
        """The nodes that the user's list and reservation leave, if there is either."""
        named = listings.expand(self.options.nodelist) if self.options.nodelist else None
        if not self.options.reservation:
            return named
        reserved = listings.reserved(self._login, self.options.reservation)
        if outside := sorted(set(named or ()) - set(reserved)):
            raise BadInput(printable(f"the reservation {self.options.reservation} does not hold {some(outside)}"))
        return named or reserved

    def _route(self, steps: Steps | None, place: int) -> dict[str, Any]:
        login = {**vars(self._login), "channel": 1 + place // _NODES_PER_CHANNEL}
        return {"login": login, "job": steps and steps.job, "claim": self.claim}


def _require_waiting_or_running(job: Job) -> None:
    if not (job.is_waiting or job.is_running):
        raise BadInput(printable(f"job {job.id} is {job.state}, and gave no node; Slurm's reason: {job.reason}"))
