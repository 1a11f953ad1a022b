import pytest
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.gpuqual.cluster.plugins.module_utils._machine import Machine


@pytest.fixture
def serve(tmp_path_factory):
    """Run a module's service on this machine, as Ansible would, with a host lock of its own."""

    def call(module, *, env=None, **options):
        env = {"TMPDIR": str(tmp_path_factory.mktemp("host")), **(env or {})}
        checked = ArgumentSpecValidator(module.SERVICE.argument_spec).validate(
            {"env": env, "exclusive": True, **options}
        )
        assert not checked.error_messages
        return module.SERVICE.serve(Machine(), checked.validated_parameters)

    return call
