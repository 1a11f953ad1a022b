"""What the controller makes of a host's software, on simulated fleets."""

import pytest
from ansible_collections.gpuqual.cluster.plugins.module_utils._install.trouble import Trouble
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._errors import Missing
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._evidence.run import Run
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._flow import provision
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._measurements import software
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._simulator import rehearsal
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._simulator.cards import CARDS
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._simulator.fleet import Spec, build

TOOLS = {"torch", "fio", "mpirun", "nccl_tests", "perftest", "compiler", "nvcc", "nccl", "dcgmi", "nvbandwidth"}


@pytest.fixture
def surveyed(tmp_path, monkeypatch):
    """A host after a run that stops short of the load."""
    monkeypatch.setattr(rehearsal, "schedule", lambda *arguments, **keywords: None)

    def survey(*, lacks=(), profile="standard", **spec):
        fleet = build(Spec(nodes=1, **spec))
        fleet.hosts["node1"].lacks.update(lacks)
        return Run(rehearsal.rehearse(fleet, tmp_path, profile=profile)).hosts[0]

    return survey


def why_not(host, name):
    with pytest.raises(Missing) as raised:
        software.tool(host, name)
    return raised.value


@pytest.mark.parametrize("gpu", CARDS)
def test_a_simulated_host_has_every_tool(surveyed, gpu):
    found = software.found(surveyed(gpu=gpu))
    assert (set(found.tools), found.unusable) == (TOOLS, {})
    assert found.tools["nccl_tests"].mpi
    assert found.tools["perftest"].cuda


@pytest.mark.parametrize(("lacks", "name"), [*zip(sorted(TOOLS), sorted(TOOLS), strict=True), ("make", "compiler")])
def test_a_host_can_lack_any_one(surveyed, lacks, name):
    host = surveyed(lacks=[lacks])
    assert TOOLS - set(software.found(host).tools) == {name}
    assert "gpuqual_tools" in why_not(host, name).cure


def test_a_missing_tool_says_why_provisioning_failed(surveyed):
    host = surveyed(lacks=["fio"])
    provision.record_attempt(host, "fio", began=0, failure=str(Trouble("the disk is full. Really", "Free some space.")))

    gap = why_not(host, "fio")

    assert (gap.cause, gap.cure) == ("fio could not be installed: the disk is full. Really", "Free some space.")


def test_an_unreachable_host_is_not_said_to_lack_tools(surveyed):
    assert why_not(surveyed(faults=["unreachable:node1"]), "fio").cause.startswith("unreachable")


def test_the_quick_profile_does_not_look(surveyed):
    assert software.FIRST not in surveyed(profile="quick").steps


def test_a_malformed_answer_is_missing_evidence(surveyed):
    host = surveyed()
    (host.folder / software.FIRST / "software.json").write_text('{"system": {}, "tools": {"fio": 7}}')
    assert "malformed" in why_not(host, "fio").cause
