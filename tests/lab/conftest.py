import pytest

from tests.lab import Lab


@pytest.fixture
def lab():
    """Hosts on loopback ports, which can install packages."""
    with Lab() as lab:
        yield lab


@pytest.fixture
def network_lab():
    """Hosts on a private bridge, each with its own network stack."""
    with Lab(network=True) as lab:
        yield lab
