"""A GPU's path to its host. PCIe 5 x16 carries 63.0 GB/s, PCIe 4 x16 31.5, and PCIe 4 x8 15.75."""

import glob
import json

import pytest
from ansible_collections.gpuqual.cluster.plugins.module_utils._machine import Machine
from ansible_collections.gpuqual.cluster.plugins.module_utils._parsers import pcie
from ansible_collections.gpuqual.cluster.plugins.module_utils._parsers.pcie import Speed
from ansible_collections.gpuqual.cluster.plugins.module_utils._probes.pcie import capture_tree
from ansible_collections.gpuqual.cluster.plugins.module_utils._recorder import Recorder
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._reports import pages

from tests.support.evidence import rewrite
from tests.support.fleets import places, report_of, results


def copying(*gb_s, directions=("to_gpu", "from_gpu")):
    """The last figure holds for the rest of the GPUs."""

    def change(host):
        for gpu in host.gpus:
            gpu.figures.update(dict.fromkeys(directions, gb_s[min(gpu.slot, len(gb_s) - 1)]))

    return change


def statuses(report, check="gpu.host_transfer"):
    return [result.status for result in results(report, check)]


def test_aws_p5_is_held_to_its_uplink(run):
    report = run("aws-p5", stages="transfer", gpus=2, change=copying(14.2))
    assert (places(report, "fail"), places(report, "warn")) == (set(), set())
    assert "of its PCIe 4 x8 uplink" in results(report, "gpu.host_transfer")[0].message


def test_without_the_tree_it_warns_and_names_the_link_that_it_looks_like(run):
    report = run("aws-p5", stages="transfer", gpus=2, change=copying(14.2), old=True)
    result = results(report, "gpu.host_transfer")[0]
    assert (report.verdict, statuses(report)) == ("accept", ["warn", "warn"])
    assert "looks like PCIe 3 x16 or 4 x8" in result.message
    assert "reseat" not in result.action


@pytest.mark.parametrize("old", [False, True])
def test_one_gpu_at_half_of_its_peers_still_fails(run, old):
    report = run("aws-p5", stages="transfer", gpus=4, change=copying(7.1, 14.2), old=old)
    assert places(report, "fail") == {("gpu.host_transfer", "node1/gpu0")}


def test_so_does_half_of_a_hosts_gpus(run):
    report = run("azure-nd-h100", stages="transfer", gpus=4, change=copying(19, 19, 52))
    assert statuses(report) == ["fail", "fail", "pass", "pass"]


@pytest.mark.parametrize(
    ("gb_s", "status"), [(36, "pass"), (33.7, "pass"), (33.1, "warn"), (31.8, "warn"), (31.2, "fail")]
)
def test_on_bare_metal_the_path_decides(run, gb_s, status):
    assert statuses(run(stages="transfer", gpus=1, change=copying(gb_s))) == [status]


@pytest.mark.parametrize(
    ("gb_s", "status"), [(36, "pass"), (33.8, "pass"), (33.2, "warn"), (32.7, "warn"), (32.1, "fail")]
)
def test_healthy_cards_copy_from_36_to_54_beside_each_other(run, gb_s, status):
    assert statuses(run(stages="transfer", gpus=2, change=copying(gb_s, 54))) == [status, "pass"]


@pytest.mark.parametrize("platform", ["dgx-h100", "azure-nd-h100"], ids=["bare metal", "a VM"])
@pytest.mark.parametrize("gpus", [1, 2], ids=["alone", "beside the fastest"])
def test_the_slowest_healthy_h100_that_was_measured_passes(run, platform, gpus):
    def as_measured(host):
        copying(35.7, 55.5, directions=["to_gpu"])(host)
        copying(29.6, 55.3, directions=["from_gpu"])(host)

    assert statuses(run(platform, stages="transfer", gpus=gpus, change=as_measured)) == ["pass"] * gpus


@pytest.mark.parametrize(("gb_s", "status"), [(26.8, "pass"), (26.2, "warn"), (24.2, "warn"), (23.7, "fail")])
def test_a_copy_from_the_gpu_has_its_own_share_of_the_path(run, gb_s, status):
    assert statuses(run(stages="transfer", gpus=1, change=copying(gb_s, directions=["from_gpu"]))) == [status]


@pytest.mark.parametrize(("gb_s", "status"), [(28.3, "pass"), (27.7, "warn"), (25.5, "warn"), (24.9, "fail")])
def test_and_of_its_peers(run, gb_s, status):
    report = run(stages="transfer", gpus=2, change=copying(gb_s, 56, directions=["from_gpu"]))
    assert statuses(report) == [status, "pass"]


def test_a_hidden_path_is_not_likened_to_a_link_that_the_other_direction_outran(run):
    report = run("azure-nd-h100", stages="transfer", gpus=1, change=copying(19, directions=["from_gpu"]))
    [result] = results(report, "gpu.host_transfer")
    assert (result.status, "the path is hidden" in result.message) == ("warn", True)
    assert "looks like" not in result.message


@pytest.mark.parametrize(
    ("gb_s", "status"), [(133, "pass"), (71.2, "pass"), (69.8, "warn"), (67.2, "warn"), (65.8, "fail")]
)
def test_a_superchip_is_held_to_c2c(run, gb_s, status):
    assert statuses(run("gh200", stages="transfer", change=copying(gb_s))) == [status]


def test_the_contract_holds_whatever_the_path(run):
    report = run("aws-p5", stages="transfer", gpus=1, sla="targets: {gpu.host_transfer: 48 GB/s}")
    assert statuses(report) == ["fail"]


def test_a_link_that_a_hypervisor_made_up_excuses_nothing(run):
    """QEMU's older root ports and switches claim 2.5 GT/s x1."""
    run("aws-p5", stages="transfer", gpus=2, built={"uplink": Speed(5, 16)}, change=copying(20, 52))
    tree = run.folder / "evidence/node1/inspect/pcie.json"
    devices = json.loads(tree.read_text())
    for attributes in devices.values():
        if attributes["class"] == "0x060400":
            attributes.update(current_link_speed="2.5 GT/s PCIe", current_link_width="1")
    rewrite(tree, json.dumps(devices))
    report = report_of(run.folder)
    assert places(report, "fail") == {("gpu.host_transfer", "node1/gpu0")}


def test_an_uplink_that_trained_low_is_named_and_drawn(run):
    report = run("dgx-h100", "narrow-uplink:node2/gpu1", nodes=2, gpus=2, stages="transfer")
    assert places(report, "fail") == {("gpu.pcie_width", "node2/gpu1")}
    [tree] = report.trees
    switch = tree.branches[1]
    assert (tree.host, tree.product, switch.link) == ("node2", "DGXH100", "PCIe 5 x8, of 5 x16")
    assert [(leaf.name, leaf.status) for leaf in switch.branches] == [("gpu1", "fail"), ("mlx5_3", None)]
    assert "PCIe tree of node2" in pages.render("report.html", report)


@pytest.mark.parametrize(
    ("platform", "slot", "faults", "expected"),
    [
        ("aws-p4d", None, (), ["pass", "pass"]),
        ("hgx-b300", Speed(5, 16), (), ["pass", "pass"]),
        ("dgx-h100", Speed(4, 16), (), ["pass", "pass"]),
        ("dgx-h100", Speed(3, 16), (), ["warn", "warn"]),
        ("dgx-h100", None, (0, 1), ["fail", "fail"]),
        ("azure-nd-h100", None, (0, 1), ["warn", "warn"]),
        ("azure-nd-h100", None, (0,), ["fail", "pass"]),
    ],
)
def test_a_generation_fails_below_what_both_ends_or_its_peers_do(run, platform, slot, faults, expected):
    planted = [f"slow-pcie:node1/gpu{number}" for number in faults]
    report = run(platform, *planted, gpus=2, stages="transfer", built=slot and {"gpu_link": slot})
    assert statuses(report, "gpu.pcie_speed") == expected


@pytest.mark.parametrize(
    ("slot", "faults", "expected"),
    [(Speed(4, 16), (), "pass"), (Speed(4, 8), (), "warn"), (Speed(4, 16), ("narrow-pcie:node1/gpu0",), "fail")],
)
def test_a_card_in_a_narrow_slot_warns_and_one_that_trained_narrow_fails(run, slot, faults, expected):
    assert statuses(run("pcie-l40s", *faults, gpus=1, built={"gpu_link": slot}), "gpu.pcie_width") == [expected]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/sys/devices/pci0000:15/0000:15:01.0/0000:16:00.0", ["0000:15:01.0", "0000:16:00.0"]),
        ("/sys/devices/LNXSYSTM:00/VMBUS:01/47505500-0001/pci0001:00/0001:00:00.0", ["0001:00:00.0"]),
        (
            "/sys/devices/pci0000:00/0000:00:0e.0/pci10000:e0/10000:e0:06.0/10000:e1:00.0",
            ["10000:e0:06.0", "10000:e1:00.0"],
        ),
    ],
    ids=["bare metal", "Hyper-V", "Intel VMD"],
)
def test_the_hops_of_a_real_path(path, expected):
    assert pcie.hops(path) == expected


@pytest.mark.parametrize(
    ("speed", "width", "expected"),
    [
        ("16.0 GT/s PCIe", "8", Speed(4, 8)),
        ("8 GT/s", "16", Speed(3, 16)),
        ("Unknown", "0", None),
        ("2.5 GT/s", "63", None),
    ],
)
def test_links_as_kernels_spell_them(speed, width, expected):
    text = json.dumps(
        {"/sys/devices/pci0000:00/0000:00:06.0": {"current_link_speed": speed, "current_link_width": width}}
    )
    assert pcie.parse(text)["0000:00:06.0"].trained == expected


@pytest.mark.skipif(not glob.glob("/sys/class/net/*/device"), reason="this machine shows no network adapter")
def test_this_machines_own_tree():
    recorder = Recorder(Machine())
    capture_tree(recorder)
    devices = pcie.parse(recorder.captures["pcie.json"].stdout)
    classes = {path.split("/")[-2]: Machine().read(path) for path in glob.glob("/sys/bus/pci/devices/*/class")}
    assert {address for address, found in classes.items() if found.startswith(b"0x02")} <= devices.keys()
    assert all(bridge in devices for device in devices.values() for bridge in device.bridges)
