import math
from decimal import Decimal

import pytest
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._measurements import usage
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._reports import money
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._reports.model import Tally
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._sla.model import Prices
from hypothesis import given
from hypothesis import strategies as st

from tests.support.fleets import Spec, judged

GPUS = st.integers(0, 2048)


def cost(price, hours, *, fit, failed=0, unjudged=0, run_seconds=60.0, probes=0.0):
    prices = Prices.model_construct(gpu_hour=price, rental_hours=hours)
    gpus = Tally(total=fit + failed + unjudged, fit=fit, failed=failed, unjudged=unjudged)
    return money.cost(prices, gpus, run_seconds=run_seconds, fit_probe_seconds=probes)


@given(st.decimals(0, 200, places=4), st.decimals(0, 9000, places=3), GPUS, GPUS, GPUS, st.floats(0, 1e7))
def test_the_waterfall_adds_up_to_the_cent(price, hours, fit, failed, unjudged, probes):
    found = cost(float(price), float(hours), fit=fit, failed=failed, unjudged=unjudged, probes=probes)
    parts = [Decimal(repr(part)) for part in (found.shortfall, found.unjudged, found.probes, found.usable)]
    assert sum(parts) == Decimal(repr(found.paid))
    assert min(parts) >= 0
    assert abs(sum(parts) - price * hours * (fit + failed + unjudged)) <= Decimal("0.005")
    assert abs(parts[0] - price * hours * failed) <= Decimal("0.005")


def test_half_a_cent_rounds_up_as_on_an_invoice():
    found = cost(3.99, 1.5, fit=15, failed=1)
    assert (found.paid, found.shortfall, found.usable, found.at_risk_per_day) == (95.76, 5.99, 89.77, 95.76)


def test_without_the_rentals_length_only_the_run_is_priced():
    found = cost(1.49, None, fit=8, run_seconds=13.2 * 60)
    assert (found.basis, found.paid, found.per_hour, found.per_week) == ("run", 2.62, 11.92, 2002.56)


def test_a_gpu_with_several_faults_counts_once_and_its_probes_are_not_charged_again(tmp_path):
    faults = ["slow-memory:node1/gpu0", "hot-gpu:node1/gpu0", "slow-host-copy:node1/gpu1", "host-memory-error:node1"]
    sla = "prices: {gpu_hour: 100, rental_hours: 1}"
    report = judged(Spec(nodes=1, gpus=2, faults=faults), tmp_path, sla=sla, profile="quick")
    assert report.usage.gpu_seconds > 0
    assert (report.cost.paid, report.cost.shortfall, report.cost.probes, report.cost.usable) == (200, 200, 0, 0)


def test_a_host_that_could_not_be_judged_is_not_a_loss(tmp_path):
    sla = "prices: {gpu_hour: 2, rental_hours: 10}"
    found = judged(Spec(nodes=2, gpus=2, faults=["unreachable:node2"]), tmp_path, sla=sla, profile="quick").cost
    assert (found.paid, found.unjudged, found.shortfall, found.at_risk_per_day) == (80, 40, 0, 0)


@pytest.mark.parametrize("sla", [None, "prices: {rental_hours: 24}"])
def test_no_price_is_ever_assumed(tmp_path, sla):
    report = judged(Spec(nodes=1, gpus=1), tmp_path, sla=sla, stages="compute", burn_seconds=20)
    assert (report.cost, report.usage.electricity) == (None, None)


def test_energy_is_what_was_sampled_and_no_more():
    samples = [(0, 100), (1, 300), (2, None), (3, 300), (60, 700), (61, 700), (61, 700)]
    assert usage.energy(samples) == (200 + 600 + 700, 4)
    assert usage.energy([(0, math.nan), (1, 5)]) == (0, 0)


@pytest.mark.parametrize(
    ("value", "currency", "text"),
    [(2002.56, "USD", "$2,002.56"), (3, "EUR", "€3.00"), (1.495, "CHF", "1.495 CHF"), (0, "GBP", "£0.00")],
)
def test_amounts(value, currency, text):
    assert money.amount(value, currency) == text
