"""The storage module with the real fio."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from ansible_collections.gpuqual.cluster.plugins.modules import storage

from tests.load.services import serve

needs_fio = pytest.mark.skipif(not shutil.which("fio"), reason="fio is not installed")
SMALL = {"seconds": 1, "max_bytes": 32 << 20}


@pytest.fixture
def folder(tmp_path):
    """Its name has the two characters that fio and glob would take for syntax. It must be left empty."""
    path = tmp_path / "data:[1]"
    path.mkdir()
    yield path
    assert list(path.iterdir()) == []


def wrapped_fio(tmp_path, script):
    program = tmp_path / "fio"
    program.write_text(f'#!/bin/sh\n{script}\nexec fio "$@"\n')
    program.chmod(0o755)
    return str(program)


@needs_fio
def test_all_four_figures_are_measured_within_the_size(folder):
    result = serve(storage, path=str(folder), **SMALL)
    facts = result["ansible_facts"]["gpuqual_storage"]
    assert all(facts[key] > 0 for key in ("write_bytes_s", "read_bytes_s", "iops", "latency_p99_s"))
    assert facts["filesystem"]
    assert all(f"--size={4 << 20}" in capture["argv"] for capture in result["captures"][-4:])


@needs_fio
def test_without_libaio_and_direct_io_it_falls_back_and_says_so(folder, tmp_path):
    fio = wrapped_fio(tmp_path, 'case "$*" in *=libaio* | *direct=1*) echo "fio: not here"; exit 1;; esac')
    facts = serve(storage, path=str(folder), fio=fio, **SMALL)["ansible_facts"]["gpuqual_storage"]
    assert (facts["engine"], facts["direct"]) == ("psync", False)


@needs_fio
def test_files_are_removed_when_fio_dies(folder, tmp_path):
    fio = wrapped_fio(tmp_path, 'case "$*" in *name=write*) fio "$@" >/dev/null; kill -9 $$;; esac')
    assert "exited with status -9" in serve(storage, path=str(folder), fio=fio, **SMALL)["msg"]


def test_a_missing_fio_is_explained(folder):
    assert "was not found" in serve(storage, path=str(folder), fio="/no/fio", **SMALL)["msg"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"path": "/no/such/mount"}, "/no/such/mount does not exist"),
        ({"path": "/dev/null"}, "is not a folder"),
        ({"path": "data"}, "must be absolute"),
        ({"name": "../elsewhere"}, "letters, digits"),
        ({"max_bytes": 5}, "max_bytes at least"),
        ({"hosts": 10**12}, "is full"),
    ],
)
def test_what_cannot_be_measured_is_refused_with_the_cause(folder, options, cause):
    assert cause in serve(storage, **{"path": str(folder), **SMALL, **options})["msg"]


@needs_fio
def test_hosts_that_share_a_folder_read_each_others_markers(folder):
    def host(position):
        result = serve(storage, path=str(folder), hosts=2, position=position, name="run", **SMALL)
        return result["ansible_facts"]["gpuqual_storage"]["markers_seen"]

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(host, (0, 1))) == [[0, 1], [0, 1]]
