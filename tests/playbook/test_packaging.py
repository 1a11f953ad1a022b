"""The demo runs however the collection was got. Each case has its own environment, with only the dependencies in it."""

import importlib.util
import shutil
import site
import subprocess
import sys
import sysconfig
import tarfile
import venv
from pathlib import Path

import pytest

from tests.support import stand_ins
from tests.support.commands import REPOSITORY, run

NOT_INHERITED = {"PYTHONPATH": "", "ANSIBLE_COLLECTIONS_PATH": ""}
QUICK = ("-e", "gpuqual_profile=quick")


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source") / "any name"
    listed = (
        subprocess.run(["git", "ls-files", "-co", "--exclude-standard"], cwd=REPOSITORY, capture_output=True, text=True)
        if shutil.which("git")
        else None
    )
    if not listed or listed.returncode:
        pytest.skip("this is not a git checkout")
    for name in listed.stdout.splitlines():
        if (REPOSITORY / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, folder / name, follow_symlinks=False)
    git = [
        "git",
        "-C",
        folder,
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.org",
        "-c",
        "commit.gpgsign=false",
    ]
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "All"]):
        subprocess.run([*git, *command], check=True)
    return folder


@pytest.fixture
def python(tmp_path):
    """Dependencies are linked in from this environment, so that nothing is downloaded."""
    venv.create(tmp_path / "env", symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": tmp_path / "env"}))
    for entry in (
        entry for folder in site.getsitepackages() if Path(folder).is_dir() for entry in Path(folder).iterdir()
    ):
        ours = "gpuqual" in entry.name or entry.name in ("ansible_collections", "__pycache__")
        if not ours and not (packages / entry.name).exists():
            (packages / entry.name).symlink_to(entry)
    stand_ins.tools(tmp_path / "env/bin", ansible_playbook=f'exec {tmp_path}/env/bin/python -m ansible playbook "$@"')
    return tmp_path / "env/bin/python"


def succeed(*argv, cwd, **env):
    done = run(argv, cwd=cwd, env={**NOT_INHERITED, **env})
    assert done.status == 0, done.output
    return done


def test_from_a_clone_under_any_name(clone, python, tmp_path):
    argv = [python, "-m", "ansible", "playbook", "qualify.yml", "-i", "inventories/demo.yml", *QUICK]
    done = succeed("env", "-u", "ANSIBLE_COLLECTIONS_PATH", *argv, "-e", f"gpuqual_output={tmp_path}", cwd=clone)
    assert "ACCEPT  32 of 32 GPUs fit" in done.output


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
def test_installed_by_pip(clone, python, tmp_path, source):
    if importlib.util.find_spec("pip") is None:
        pytest.skip("this environment has no pip")
    if source == "wheel":  # by way of the source archive, as a release is made
        succeed(python, "-m", "build", "--no-isolation", "--outdir", tmp_path, clone, cwd=tmp_path)
    target = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{clone.as_uri()}"
    succeed(python, "-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation", target, cwd=tmp_path)
    done = succeed(python.with_name("gpuqual"), "demo", "--nodes", "1", "--profile", "quick", cwd=tmp_path)
    assert done.report["verdict"] == "accept"
    (tmp_path / "fleet.yml").write_text("{plugin: gpuqual.cluster.simulated, nodes: 1}")
    done = succeed(
        python, "-m", "ansible", "playbook", "gpuqual.cluster.qualify", "-i", "fleet.yml", *QUICK, cwd=tmp_path
    )
    assert "ACCEPT" in done.output


def test_from_a_galaxy_tarball(clone, python, tmp_path):
    galaxy, path = (
        [python, "-m", "ansible", "galaxy", "collection"],
        {"ANSIBLE_COLLECTIONS_PATH": str(tmp_path / "got")},
    )
    succeed(*galaxy, "build", clone, cwd=tmp_path)
    tarball = next(tmp_path.glob("*.tar.gz"))
    with tarfile.open(tarball) as archive:
        assert not [name for name in archive.getnames() if name.startswith(("tests", "collections", "."))]
    succeed(*galaxy, "install", "--offline", tarball, cwd=tmp_path, **path)
    demo = tmp_path / "got/ansible_collections/gpuqual/cluster/inventories/demo.yml"
    argv = [python, "-m", "ansible", "playbook", "gpuqual.cluster.qualify", "-i", demo, *QUICK]
    assert succeed(*argv, cwd=tmp_path, **path).report["verdict"] == "accept"

    next(python.parents[1].glob("lib/*/site-packages/pydantic")).unlink()  # Galaxy does not bring it
    done = run(argv, cwd=tmp_path, env={**NOT_INHERITED, **path})
    assert done.status != 0
    assert "pip install 'pydantic" in done.output


@pytest.mark.parametrize("kind", ["module", "role", "callback", "inventory"])
def test_every_public_plugin_has_documentation_that_renders(kind, tmp_path):
    folder = REPOSITORY / {"module": "plugins/modules", "role": "roles"}.get(kind, f"plugins/{kind}")
    names = [f"gpuqual.cluster.{path.stem}" for path in folder.glob("[a-z]*") if path.name != "common"]
    done = run([sys.executable, "-m", "ansible", "doc", "-t", kind, *names], cwd=tmp_path)
    assert done.status == 0, done.output
    warnings = [line for line in done.output.splitlines() if "WARNING" in line]
    assert [line for line in warnings if "ansible/_internal" not in line] == []  # 2.22 complains of its own files
    assert all(name in done.output for name in names)
