"""GPU names as contracts spell them: `H100 SXM`, `h100-sxm5`, `NVIDIA HGX H100 80GB`."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass

from .catalogue import Model, catalogue

_FORMS = {"SXM": r"SXM ?\d?(?: AC)?|HGX|DGX", "PCIe": r"PCI ?E(?:XPRESS)?(?: GEN ?\d)?", "NVL": r"NVL"}
_FILLER = (
    r"NVIDIA|AMD|INSTINCT|GEFORCE|TESLA|TENSOR CORE|GPUS?|HBM\dE?|GDDR\dX?|BLACKWELL|HOPPER|GRACE|SUPERCHIP|NVL ?\d\d"
)
_MEMORY_TOLERANCE = 0.08  # a B200 is sold as 180 GB and as 192 GB


@dataclass(frozen=True)
class Ordered:
    """What an order's words allow. `family` is None where they name nothing that the data file knows."""

    label: str
    family: str | None
    models: tuple[Model, ...]

    @property
    def doubt(self) -> str | None:
        """What these words leave open."""
        if self.family is None:
            return f"{self.label} is not a model that gpuqual knows, so it is held against the card's name alone"
        return f"the order does not say which {self.family}" if len({model.form for model in self.models}) > 1 else None


def _words(name: str) -> str:
    return " ".join(re.findall(r"[A-Z0-9]+", name.upper()))


@functools.cache
def _families() -> dict[str, re.Pattern[str]]:
    """Longest first, so that `RTX 4090 D` is tried before `RTX 4090`."""
    names = {model.family for model in catalogue().models} | set(catalogue().unrated)
    spelt = {name: _words(name).replace("RTX ", "(?:RTX )?").replace(" ", " ?") for name in names}
    return {
        name: re.compile(rf"(?<![A-Z0-9]){spelt[name]}(?=$| |SXM|PCIE|NVL)")
        for name in sorted(names, key=lambda name: (-len(name), name))
    }


@functools.cache
def family_of(name: str) -> str | None:
    return next((family for family, pattern in _families().items() if pattern.search(_words(name))), None)


def names_same(ordered: str, card: str) -> bool:
    """For a card that the data file does not know: every word of the order is in its name."""
    return set(re.sub(rf"\b(?:{_FILLER})\b", "", _words(ordered)).split()) <= set(_words(card).split())


@functools.cache
def read_order(text: str) -> Ordered:
    """Raises ValueError, with the choices, for a known family and a variant that it does not have."""
    if not _words(text):
        raise ValueError(f"'{text}' names no GPU; write it as in H100 SXM")
    family = family_of(text)
    relatives = [model for model in catalogue().models if model.family == family]
    if family is None or not relatives:
        return Ordered(" ".join(text.split()), family, ())
    rest = _families()[family].sub(" ", _words(text))
    if family == "H100" and re.search(r"\bHBM3\b", rest) and not re.search("|".join(_FORMS.values()), rest):
        rest += " SXM"  # as nvidia-smi names it; the PCIe card has HBM2e
    rest = re.sub(rf"\b(?:{_FILLER})\b", " ", rest)
    forms = [form for form, pattern in _FORMS.items() if re.search(rf"\b(?:{pattern})\b", rest)]
    sizes = [int(size) for size in re.findall(r"\b(\d{1,4}) ?GI?B?\b", rest)]
    others = re.sub(rf"\b(?:{'|'.join(_FORMS.values())}|\d{{1,4}} ?GI?B?)\b", " ", rest).split()
    models = tuple(model for model in relatives if _fits(model, forms, sizes, others))
    if not models:
        choices = ", ".join(model.name for model in relatives)
        raise ValueError(f"'{text}' is no {family} that gpuqual knows; the choices are {choices}")
    label = [family, *forms, *(f"{size}GB" for size in sizes), *(word.title() for word in others)]
    return Ordered(" ".join(label), family, models)


def _fits(model: Model, forms: list[str], sizes: list[int], others: list[str]) -> bool:
    name = _words(model.name).split()
    if "MAX" in name and "WORKSTATION" in others and "MAX" not in others:
        return False
    is_form = all(form == model.form or (model.form == "NVL" and "NVL" in forms) for form in forms)
    is_size = all(f"{size}GB" in name or abs(size / (model.gb or size or 1) - 1) < _MEMORY_TOLERANCE for size in sizes)
    return is_form and is_size and set(others) <= set(name)
