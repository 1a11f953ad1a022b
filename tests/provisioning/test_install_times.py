"""The simulator's model of how installations overlap."""

from ansible_collections.gpuqual.cluster.plugins.plugin_utils._simulator.standins import installs

ALL = ["fio", "rdma", "openmpi", "nccl_tests", "perftest", "pytorch"]


def total(roles, **options):
    return sum(installs.seconds(roles, **options).values())


def test_only_the_roles_that_run_are_waited_for_in_the_playbooks_order():
    assert installs.seconds([]) == {}
    assert list(installs.seconds(ALL)) == ["fio", "rdma", "openmpi", "perftest", "nccl_tests", "pytorch"]


def test_pytorch_is_hidden_behind_the_others_unless_the_link_is_slow():
    assert installs.seconds(ALL)["pytorch"] < 15 < 80 < total(["pytorch"])
    assert total(ALL, gbit_s=0.1) > 2720 * 8 / 100


def test_the_model_errs_on_the_slow_side_of_a_real_installation(monkeypatch):
    # The slowest of five runs of benchmarks.installs took 80.3 s, with a stand-in for nccl-tests that built in 4 s.
    monkeypatch.setattr(installs, "NCCL_TESTS_BUILD_SECONDS", 4)

    assert 80.3 < total(ALL, gbit_s=100) < 80.3 * 1.1


def test_the_builds_overlap():
    assert installs.seconds(ALL)["nccl_tests"] < 40 < installs.seconds(["fio", "nccl_tests"])["nccl_tests"]
