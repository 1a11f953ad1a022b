"""What the kernel has logged of the hardware."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from ...module_utils._parsers.kernel_log import Event
from .._evidence.run import Host
from .._measurements import inspection, ports
from .._measurements.case import optional
from .._wording import count, duration
from .check import Check
from .grading import Judge
from .results import Result, Status, Where, absent_from, at, device, passed, unknown

# The classes follow the first action in NVIDIA's Xid catalogue.
_HARDWARE = {
    **dict.fromkeys((48, 171, 172), "a double-bit memory error"),
    64: "a failed row remap",
    95: "an uncontained memory error",
    140: "an unrecovered memory error",
    79: "fallen off the bus",
    54: "auxiliary power is missing",
    **dict.fromkeys((74, 136), "an NVLink error"),
    **dict.fromkeys((119, 120), "its firmware stopped answering"),
    **dict.fromkeys((46, 62, 109, 110, 143, 155, 156, 158), "it needs a reset"),
}
_WORRYING = {63: "a row was remapped", 92: "a high rate of single-bit errors", 94: "a contained memory error"}
_WORRYING |= dict.fromkeys((93, 121, 157, 160, 161), "a hardware event that needs no action")
_FATAL_IF_SAID = (*range(144, 151), 159)
_RECOVERY_ACTION = 154
_APPLICATION = {8, 11, 13, 25, 31, 32, 39, 40, 41, 60, *range(68, 73), 75, 76, 77, 80, *range(82, 87), 88, 89, 139}
_APPLICATION |= {*range(96, 106), *range(126, 136)}
_INFORMATIONAL = {37, 38, 43, 44, 45, 66, 67, 106, 107, 137, 141, 152, 153}
_ALWAYS_FATAL_SXIDS = {12020, 22003, 22011, *range(23001, 23018)}
_SAME_INCIDENT_SECONDS = 60
_FAULTS = {
    "off_bus": (Status.FAIL, "it fell off the bus"),
    "pcie_uncorrected": (Status.FAIL, "an uncorrectable PCIe error"),
    "memory_uncorrected": (Status.FAIL, "an uncorrectable error in host memory"),
    "pcie_corrected": (Status.WARN, "a corrected PCIe error"),
    "memory_corrected": (Status.WARN, "a corrected error in host memory"),
}

Reading = tuple[Status, str] | None


@Check(
    "kernel.xid",
    "inspect",
    meaning="The driver has logged no hardware fault (Xid) and no fatal NVSwitch error (SXid).",
    reference="Application Xids and other tenants' GPUs do not count. An unknown code warns, "
    "as does an event from before a container started.",
    impact="These faults crash jobs, and tend to come back.",
    action="Send the provider the log line, and ask for the GPU to be reset or replaced.",
).each_host
def xid(judge: Judge, host: Host) -> Iterator[Result]:
    events = [event for event in inspection.kernel(host).events if event.kind in ("xid", "sxid")]
    gpu_faults = {event.uptime or 0 for event in events if event.kind == "xid" and event.code in _HARDWARE}

    def read(event: Event) -> Reading:
        if event.kind == "xid":
            return _read_xid(event)
        # A switch complains of every link to a GPU that died: that fault is the GPU's.
        echo = any(abs((event.uptime or 0) - moment) < _SAME_INCIDENT_SECONDS for moment in gpu_faults)
        fatal = ", Fatal" in event.line or event.code in _ALWAYS_FATAL_SXIDS
        return (Status.FAIL, f"SXid {event.code}: a fatal NVSwitch error") if fatal and not echo else None

    return _findings(host, events, read, "no hardware Xid")


def _read_xid(event: Event) -> Reading:
    code = event.code
    if code in _HARDWARE:
        return Status.FAIL, f"Xid {code}: {_HARDWARE[code]}"
    if code in _FATAL_IF_SAID:
        fatal = "Fatal" in event.line.replace("Non-Fatal", "").replace("NonFatal", "")
        return (Status.FAIL, f"Xid {code}: a fatal link error") if fatal else (Status.WARN, f"Xid {code}: a link error")
    if code == _RECOVERY_ACTION:
        needed = not event.line.rstrip().endswith("(None)")
        return (Status.FAIL, f"Xid {code}: the driver calls for recovery") if needed else None
    if code in _APPLICATION or code in _INFORMATIONAL:
        return None
    return Status.WARN, f"Xid {code}: {_WORRYING.get(code or 0, 'a code that is not classified')}"


@Check(
    "kernel.faults",
    "inspect",
    meaning="The kernel has logged no uncorrectable PCIe or memory error, and no device off the bus.",
    reference="Corrected errors warn. The result says how far back the log reaches.",
    impact="A host that logs these will crash jobs, or itself.",
    action="Send the provider the log line, and ask for the part or the host to be replaced.",
).each_host
def faults(judge: Judge, host: Host) -> Iterator[Result]:
    events = [event for event in inspection.kernel(host).events if event.kind in _FAULTS]
    return _findings(host, events, lambda event: _FAULTS[event.kind], "no PCIe or memory fault")


def _findings(host: Host, events: Iterable[Event], read: Callable[[Event], Reading], clean: str) -> Iterator[Result]:
    """One result for each part and kind of event, however many lines it filled."""
    log, facts = inspection.kernel(host), inspection.system(host)
    seen: dict[tuple[Where, Status, str], int] = {}
    for event in events:
        reading = read(event)
        where = _owner(host, event) if reading else None
        if reading and where:
            status, meaning = reading
            if facts.container and event.uptime is not None and event.uptime < (facts.init_started or 0):
                status, meaning = Status.WARN, f"{meaning}, before this container started"
            seen[where, status, meaning] = seen.get((where, status, meaning), 0) + event.count
    for (where, status, meaning), times in seen.items():
        yield Result(where, status, meaning + (f" ({count(times, 'time')})" if times > 1 else ""), log.evidence)
    if log.gap:
        yield unknown(host, log.gap.cause, log.gap.evidence, log.gap.cure)
    elif not seen:
        span = (
            f" in the {duration(facts.uptime - log.first)} that the log covers"
            if facts.uptime and log.first is not None
            else ""
        )
        yield passed(host, clean + span, log.evidence)


def _owner(host: Host, event: Event) -> Where | None:
    """The part that an event is about, or None if it is another tenant's."""
    gpus, facts = optional(inspection.gpus, host) or [], inspection.system(host)
    for gpu in gpus:
        if gpu.before.address == event.address:
            return at(gpu)
    for port in optional(ports.all_ports, host) or []:
        if port.address and port.address == event.address:
            return device(host, port.name) if port in ports.candidates(host) else None
    is_gpu = event.kind in ("xid", "off_bus") or any(card.address == event.address for card in facts.accelerators)
    if is_gpu and event.address and gpus:
        return None if facts.container else absent_from(host)
    return at(host)
