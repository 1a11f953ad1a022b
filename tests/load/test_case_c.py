"""Sixtytwo's rental of one container with eight H100s, twice."""

import pytest

from tests.support.fleets import Spec, judged, places, results

SLA = "order: {nodes: 1, gpus_per_node: 8, gpu: H100 SXM}"
STAGES = {"stages": "transfer,compute,storage,training"}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return {
        case: judged(Spec(case=case), tmp_path_factory.mktemp(case), sla=SLA, **STAGES) for case in ("c", "c-again")
    }


@pytest.mark.parametrize(("case", "slow_to_cool"), [("c", 2), ("c-again", 6)])
def test_it_is_rejected_on_host_transfer_and_nothing_else(runs, case, slow_to_cool):
    report = runs[case]
    assert report.verdict == "reject"
    assert places(report, "fail") == {("gpu.host_transfer", f"node1/gpu{index}") for index in (3, 4, 5, 6, 7)}
    assert places(report, "warn") == {("gpu.ecc", "node1/gpu1"), ("gpu.cooldown", f"node1/gpu{slow_to_cool}")}
    assert places(report, "unknown") == {("kernel.xid", "node1"), ("kernel.faults", "node1")}
    assert "a poor fit" in results(report, "gpu.cooldown")[slow_to_cool].message


def test_the_slow_direction_is_named_and_confirmed_by_a_second_method(runs):
    copies = results(runs["c"], "gpu.host_transfer")
    assert copies[3].value == pytest.approx(12.6, abs=0.1)
    for result in copies[4:]:
        assert result.value == pytest.approx(19, abs=0.2)
        assert "GB/s from the GPU" in result.message
        assert "by nvbandwidth" in result.message


def test_its_burn_at_the_power_cap_and_its_slowest_gpu_are_healthy(runs):
    assert [result.value for result in results(runs["c"], "gpu.burn")] == pytest.approx([4] * 8, abs=1)
    assert min(result.value for result in results(runs["c"], "gpu.matmul")) == pytest.approx(719, rel=0.01)
    assert max(result.value for result in results(runs["c"], "gpu.temperature")) == 70


def test_both_rentals_are_the_same_machine(runs):
    first, second = ([gpu.uuid for gpu in report.hosts[0].gpus] for report in runs.values())
    assert first == second
