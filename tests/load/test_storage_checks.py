"""The storage stage on simulated fleets."""

import shutil

import pytest
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._simulator.fleet import build

from tests.support.fleets import Spec, judged, places, rehearse, report_of, results

SHARED = "order: {storage: {path: /mnt/shared, shared: true}}"


def fleet(*faults, nodes=3):
    return Spec(nodes=nodes, gpus=1, faults=faults)


def test_one_host_alone_is_judged_and_all_at_once_is_shown_beside_it(tmp_path):
    report = judged(fleet(nodes=18), tmp_path, sla=SHARED, stages="storage")
    (write,) = results(report, "storage.write")
    assert (report.verdict, write.where, write.status) == ("accept", "fleet", "pass")
    assert write.value == pytest.approx(4.6, rel=0.15)
    assert "with 18 hosts at once" in write.message


def test_hosts_that_crowd_each_other_do_not_fail_a_run_that_was_interrupted(tmp_path):
    folder = rehearse(fleet(nodes=2), tmp_path, sla=f"{SHARED}\ntargets: {{storage.write: 9 GB/s}}", stages="storage")
    for step in folder.glob("evidence/*/storage-*"):
        shutil.rmtree(step)
    assert report_of(folder).verdict == "inconclusive"


def test_a_second_host_with_a_slow_mount_is_not_passed_on_the_strength_of_the_others(tmp_path):
    report = judged(fleet("slow-mount:node1", "slow-mount:node3"), tmp_path, sla=SHARED, stages="storage")
    statuses = {result.where: result.status for result in results(report, "storage.write")}
    assert statuses.pop("fleet") == "pass"
    assert (set(statuses), set(statuses.values())) == ({"node1", "node3"}, {"fail", "unknown"})


def test_two_hosts_with_separate_disks_cannot_be_told_apart(tmp_path):
    report = judged(fleet("unshared-storage:node2", nodes=2), tmp_path, sla=SHARED, stages="storage")
    assert places(report, "fail") == {("storage.shared", "fleet")}


def test_a_dead_host_does_not_leave_the_storage_unjudged(tmp_path):
    sla = f"{SHARED}\ntargets: {{fleet.fit: 60%}}"
    assert judged(fleet("unreachable:node2"), tmp_path, sla=sla, stages="storage").verdict == "accept"


def test_a_host_without_fio_still_shows_that_the_folder_is_shared(tmp_path):
    hosts = build(fleet())
    hosts.hosts["node2"].lacks.add("fio")
    report = judged(hosts, tmp_path, sla=SHARED, stages="storage")
    assert [result.status for result in results(report, "storage.shared")] == ["pass"]
    assert [(each.where, each.message) for each in results(report, "storage.write") if each.status == "unknown"] == [
        ("node2", "fio is not installed")
    ]


def test_a_disk_that_nobody_ordered_fails_nothing(tmp_path):
    hosts = build(fleet(nodes=1))
    hosts.hosts["node1"].figures["storage_write"] = 50e6
    report = judged(hosts, tmp_path, stages="storage")
    assert report.verdict == "accept"
    assert results(report, "storage.write")[0].value == pytest.approx(0.05, rel=0.1)


def test_a_target_is_not_held_against_a_disk_that_nobody_ordered(tmp_path):
    report = judged(fleet(nodes=1), tmp_path, sla="targets: {storage.write: 1 GB/s}", stages="storage")
    assert report.verdict == "inconclusive"
    assert results(report, "storage.write")[0].action == "Add order.storage.path."


def test_a_figure_that_may_be_cached_warns(tmp_path):
    folder = rehearse(fleet(nodes=1), tmp_path, sla=SHARED, stages="storage")
    setup = folder / "evidence/node1/storage/setup.json"
    setup.write_text(setup.read_text().replace('"direct": true', '"direct": false'))
    (read,) = results(report_of(folder), "storage.read")
    assert read.status == "warn"
    assert "may be cached" in read.message
