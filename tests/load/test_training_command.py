import pytest
from ansible_collections.gpuqual.cluster.plugins.modules import training_command

from tests.load.services import serve


@pytest.mark.parametrize(
    ("command", "figure", "unit"),
    [
        ("true", None, None),
        ("echo 'gpuqual figure: 1 tokens/s'; echo '[rank0] gpuqual figure: 1.5e3 tokens/s'", 1500, "tokens/s"),
        ("echo 'gpuqual figure: 12,500 tokens/s'", None, None),
        ("echo gpuqual figure: $PET_NNODES$NODE_RANK >&2", 41, ""),
    ],
)
def test_the_last_figure_printed_is_read(command, figure, unit):
    facts = serve(training_command, command=command, nodes=4, node_rank=1)["ansible_facts"]["gpuqual_training_command"]
    assert (facts["figure"], facts["unit"]) == (figure, unit)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"command": "echo gpuqual figure: 9; echo out of memory >&2; exit 3"}, "exited with status 3: out of memory"),
        ({"command": "sleep 600", "timeout": 0.2}, "did not finish in time"),
    ],
)
def test_a_command_that_fails_or_hangs_fails_the_task(options, cause):
    assert cause in serve(training_command, **options)["msg"]
