import pytest

from tests.support.commands import gpuqual

pytestmark = pytest.mark.gpu


def test_idle_gpus_are_sampled_and_show_no_new_fault(qualify, cards):
    done = qualify(name="watch", sla=cards.sla, watch_seconds=8)
    assert done.status == 0, done.output
    assert "WATCHED  no new fault was seen" in done.output
    samples = "".join(file.read_text() for file in done.folder.glob("evidence/*/watch/samples-*.csv"))
    assert samples.count(" 0 %") >= 6 * cards.count
    assert gpuqual("verify", done.folder, cwd=done.cwd).status == 0
