"""SLA files as people type and save them."""

import codecs
import json

import pytest
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._checks import registry
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._errors import BadInput
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._gpus import names
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._gpus.catalogue import catalogue
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._sla import reader
from hypothesis import given
from hypothesis import strategies as st

TEMPLATE = reader.TEMPLATE.read_text()


def read(content):
    raw = content.encode() if isinstance(content, str) else content
    return reader.read(raw, name="sla.yml", scales=registry.scales()).model_dump(exclude_none=True)


SPELLINGS = [
    ("order", "port_rate", ["400Gbps", "400 Gbit/s", "400G", "50 GB/s", "≥ 400 Gb/s", "0.4 Tb/s"], "400 Gb/s"),
    ("order", "fabric", ["InfiniBand", "IB", "NDR InfiniBand"], "infiniband"),
    ("order", "fabric", ["RoCEv2", "RoCE v2"], "roce"),
    ("order", "gpu", ["h100-sxm5", "H100 SXM", "NVIDIA HGX H100", "H100SXM"], "H100 SXM"),
    ("order", "oversubscription", ["1:1", '"1:1"', "1.0:1", "non-blocking"], "1:1"),
    ("order", "memory_per_node", ["2 TB", "2TB", "2,000 GB", "2\u00a0TB"], "2000 GB"),
    ("order", "nodes", ["1024", '"1,024"', "1024.0"], 1024),
    (
        "targets",
        "gpu.memory_bandwidth",
        ["≥ 2,500 GB/s", "'>= 2.5 TB/s'", "2,5 TB/s", "at least 2500GB/s"],
        "2500 GB/s",
    ),
    ("targets", "gpu.temperature", ["≤ 80 °C", "80C", "80"], "80 °C"),
    ("targets", "storage.iops", ["50K IOPS", "50,000", "50k"], "50000 IOPS"),
    ("targets", "fleet.fit", ["97%", "97 %", "97 percent"], "97%"),
    ("prices", "gpu_hour", ["$3.99", "3.99", "3,99 €"], 3.99),
    ("terms", "credits", ["yes", "True", "on"], True),
]


@pytest.mark.parametrize(("section", "key", "spellings", "meaning"), SPELLINGS)
def test_spellings_read_as_meant(section, key, spellings, meaning):
    assert [read(f"{section}:\n  {key}: {text}\n")[section][key] for text in spellings] == [meaning] * len(spellings)


SAVED = {
    "bom": codecs.BOM_UTF8 + TEMPLATE.encode(),
    "crlf": TEMPLATE.replace("\n", "\r\n").encode(),
    "utf-16": TEMPLATE.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": TEMPLATE.encode("utf-16-be"),
    "pasted with its fence": f"```yaml\n{TEMPLATE}```\n".encode(),
    "full-width letters": TEMPLATE.replace("H100", "\uff28\uff11\uff10\uff10").encode(),
    "tabs": TEMPLATE.replace("\n  ", "\n\t").encode(),
    "windows-1252": TEMPLATE.replace("What was", "Qu'a été").encode("cp1252"),
}


@pytest.mark.parametrize("raw", SAVED.values(), ids=SAVED)
def test_however_it_was_saved(raw):
    assert read(raw) == read(TEMPLATE)


def test_a_collectives_target_may_name_its_case():
    sla = read("targets: {nccl.inter_node: {value: 300 GB/s, size: 64 MB, dtype: bf16}}")
    assert sla["targets"]["nccl.inter_node"] == {"value": "300 GB/s", "size": "64000000 B", "dtype": "bfloat16"}


def test_the_normalised_form_reads_back_the_same():
    assert read(json.dumps(read(TEMPLATE))) == read(TEMPLATE)


BOMB = "a: &a [x,x,x,x,x,x,x,x,x,x]\n" + "".join(
    f"{b}: &{b} [{f'*{a},' * 10}]\n" for a, b in zip("abcdefgh", "bcdefghi", strict=True)
)
REFUSED = [
    (
        "order:\n  port_rate: 400 gb/s",
        "line 2: order.port_rate: 'gb/s' may be bytes or bits: write GB/s for bytes or Gb/s",
    ),
    ("targets:\n  gpu.host_transfer: 40", "line 2: .* needs a unit: 40 GB/s"),
    ("order:\n  nodes: 2\n  nodes: 3", "line 3: nodes is given twice, here and on line 2"),
    ("order:\n  gpu_per_node: 8", "line 2: .*did you mean gpus_per_node"),
    ("targets:\n  gpu.eec: required", "line 2: .*did you mean gpu.ecc"),
    ("waivers:\n  - {check: gpu.eec}", "line 2: .*did you mean gpu.ecc"),
    ("targets:\n  gpu.host_transfer: ≤ 40 GB/s", "is a ceiling, but this check's target is a floor"),
    ("targets:\n  gpu.host_transfer: >= 40 GB/s", "line 2: .*in quotes, or write ≥"),
    ("targets:\n  fleet.fit: 0.97", "needs a unit like %"),
    ("targets:\n  fleet.fit: 101%", "over 100%"),
    ("order:\n  nodes: -2", "above zero"),
    ("order:\n  nodes: .nan", "does not start with a number"),
    ("order:\n  port_rate: 400 GB/s", "which no port does"),
    ("order:\n  gpu: H100 SXM 40GB", "the choices are NVIDIA H100"),
    ("order:\n  storage: {path: data}", "not an absolute path"),
    ("prices: {gpu_hour: $3, kwh: €0.2}", "more than one currency"),
    ("order: {gpu: '?'}", "names no GPU"),
    ("", "is empty"),
    ("- a list", "expected keys"),
    ("a: 1\n---\nb: 2", "line 3: a second document"),
    (b"%PDF-1.7\n\x00\x81\x8d", "not a text file"),
    ("#" * 300_000, "over the limit of 256 KiB"),
    ("[" * 100_000, "nested more than 8 deep"),
    (BOMB, "with its aliases expanded"),
    ("a: &a [*a]", "with its aliases expanded"),
]


@pytest.mark.parametrize(("content", "message"), REFUSED, ids=[message[-30:] for _, message in REFUSED])
def test_what_is_ambiguous_or_wrong_is_refused_with_its_cause(content, message):
    with pytest.raises(BadInput, match=message):
        read(content)


@given(st.integers(0, len(TEMPLATE)), st.integers(0, 30), st.text("\n\t :-{}[]&*!%#'\"0123456789.,eGBb/s≥", max_size=8))
def test_any_slip_of_the_hand_is_read_or_refused(at, cut, typed):
    try:
        sla = read(TEMPLATE[:at] + typed + TEMPLATE[at + cut :])
    except BadInput:
        return
    assert read(json.dumps(sla)) == sla


@pytest.mark.parametrize("model", catalogue().models, ids=lambda model: model.name)
def test_every_model_can_be_ordered_by_the_name_that_its_driver_gives(model):
    assert model in names.read_order(names.read_order(model.name).label).models
