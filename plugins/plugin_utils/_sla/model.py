"""The SLA. Every key is optional; `model_dump` gives a file that reads back the same."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationInfo,
    field_validator,
    model_serializer,
    model_validator,
)

from .._errors import nearest
from . import fields, quantities
from .fields import Count, Flag, Text

_DTYPES = {"bf16": "bfloat16", "fp16": "float16", "half": "float16", "fp32": "float32", "float": "float32"}
_NO_FIGURE = ("required", "true", "yes")


@dataclass(frozen=True)
class Scale:
    """How a check's figure is read: its unit, which way is bad, and what a `%` in the SLA is a share of.

    The target of a `collective` may name a message size and a type.
    """

    bound: quantities.Bound
    unit: str
    share_of: str | None = None
    collective: bool = False


class Mistake(ValueError):
    """A problem with one key of the mapping being read."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise ValueError(
                f"expected keys here, such as {next(iter(cls.model_fields))}: (with a space after the colon)"
            )
        for key in given.keys() - cls.model_fields.keys():
            raise Mistake(key, f"unknown key; {nearest(key, cls.model_fields)}")
        return {key: value for key, value in given.items() if value is not None}


class Storage(_Section):
    path: fields.AbsolutePath | None = None
    shared: Flag = False

    @model_validator(mode="after")
    def _shared_needs_a_path(self) -> Storage:
        if self.shared and not self.path:
            raise ValueError("shared storage needs its path")
        return self


class Order(_Section):
    """`nvlink` is in GB/s over all links and both directions, or just true. `port_rate` is in Gb/s, memory in GB."""

    nodes: Count | None = None
    gpus_per_node: Count | None = None
    gpu: fields.GpuName | None = None
    nvlink: fields.Nvlink | None = None
    fabric: fields.Fabric | None = None
    ports_per_node: Count | None = None
    port_rate: fields.PortRate | None = None
    oversubscription: fields.Ratio | None = None
    cpus_per_node: Count | None = None
    memory_per_node: fields.Gigabytes | None = None
    storage: Storage | None = None

    def names(self, key: str) -> bool:
        """Whether something was ordered under a key such as `fabric` or `storage.shared`."""
        value: Any = self
        for part in key.split("."):
            value = getattr(value, part) if value else None
        return bool(value) and value != "none"


class _Typed(_Section):
    """The long form of a target, as typed."""

    value: Text
    size: fields.Bytes | None = None
    dtype: Annotated[
        Literal["bfloat16", "float16", "float32"] | None,
        BeforeValidator(lambda text: _DTYPES.get(str(text).lower(), str(text).lower())),
    ] = None


class Target(BaseModel):
    """`value` is in the check's unit and `share` in percent of its reference. With neither, it is only required."""

    model_config = ConfigDict(frozen=True)

    value: float | None = None
    share: float | None = None
    unit: str = ""
    size: int | None = None
    dtype: str | None = None

    @model_serializer
    def _as_typed(self) -> str | dict[str, str]:
        number, unit = (self.value, self.unit) if self.share is None else (self.share, "%")
        text = "required" if number is None else quantities.spelt(number, unit)
        case = {"size": self.size and f"{self.size} B", "dtype": self.dtype}
        given = {key: str(value) for key, value in case.items() if value}
        return {"value": text, **given} if given else text


class Waiver(_Section):
    check: Text
    where: Text = "fleet"
    reason: Text | None = None

    @field_validator("check")
    @classmethod
    def _known_check(cls, check: str, info: ValidationInfo) -> str:
        if check.lower() not in _scales(info):
            raise ValueError(f"unknown check {check}; {nearest(check, _scales(info))}")
        if check.lower() == "fleet.fit":
            raise ValueError("fleet.fit cannot be waived: give it a lower target, or waive the checks that fail")
        return check.lower()


class Terms(_Section):
    uptime: fields.Percent | None = None
    credits: Flag | None = None
    network_in_writing: Flag | None = None
    topology: Text | None = None
    root_ssh: Flag | None = None
    trial_hours: fields.Hours | None = None


class Prices(_Section):
    gpu_hour: fields.Price | None = None
    kwh: fields.Price | None = None
    currency: fields.Currency = "USD"
    rental_hours: fields.Hours | None = None

    @model_validator(mode="before")
    @classmethod
    def _currency_from_sign(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        signs = {code for sign, code in fields.CURRENCY_SIGNS.items() if sign in str(given)}
        named = str(given.get("currency") or "").upper()
        if len(signs) > 1 or (named.isalpha() and signs - {"USD", named}):  # many currencies use the dollar sign
            raise ValueError("the prices are in more than one currency")
        return {**given, "currency": named or (signs.pop() if signs else None) or "USD"}


class Sla(_Section):
    """Validation needs `context={"scales": ...}`: each check's Scale by its id, or None if it has no figure."""

    provider: Text | None = None
    order: Order = Order.model_construct()
    targets: dict[str, Target] = {}
    waivers: list[Waiver] = []
    terms: Terms | None = None
    prices: Prices | None = None

    @field_validator("targets", mode="before")
    @classmethod
    def _read_targets(cls, given: Any, info: ValidationInfo) -> dict[str, Target]:
        if not isinstance(given, dict):
            raise ValueError("expected check ids here, each with its figure, such as nccl.intra_node: 350 GB/s")
        scales, targets = _scales(info), {}
        for check, typed in given.items():
            if check not in scales:
                raise Mistake(check, f"unknown check; {nearest(check, scales)}")
            try:
                targets[check] = _target(typed, scales[check])
            except ValueError as error:
                raise Mistake(check, problem_of(error)) from None
        return dict(sorted(targets.items()))


def problem_of(error: ValueError) -> str:
    """The first message of a nested validation, or the error's own."""
    details = getattr(error, "errors", None)
    return str(details()[0]["msg"]).removeprefix("Value error, ") if details else str(error)


def _scales(info: ValidationInfo) -> Mapping[str, Scale | None]:
    scales: Mapping[str, Scale | None] = (info.context or {})["scales"]
    return scales


def _target(typed: Any, scale: Scale | None) -> Target:
    if typed is None:
        raise ValueError("give the contract's figure, or the word required")
    case = _Typed.model_validate(typed if isinstance(typed, dict) else {"value": typed})
    if (case.size or case.dtype) and not (scale and scale.collective):
        raise ValueError("only a collective's target can name a size or a dtype")
    chosen: dict[str, Any] = {"size": case.size and int(case.size), "dtype": case.dtype}
    if case.value.lower() in _NO_FIGURE or (scale is None and case.value in ("0", "none")):
        return Target(**chosen)
    if scale is None:
        raise ValueError(f"this check has no figure to hold '{case.value}' against; write required")
    bound, text = quantities.without_bound(case.value)
    if bound not in (None, scale.bound):
        raise ValueError(f"'{case.value}' is a {bound}, but this check's target is a {scale.bound}")
    is_share = quantities.is_share(text) and scale.unit != "%" and scale.share_of is not None
    value = quantities.convert(text, "%" if is_share else scale.unit)
    if quantities.is_share(text) and value > 100:
        raise ValueError(f"'{case.value}' is over 100%")
    return Target(share=value, **chosen) if is_share else Target(value=value, unit=scale.unit, **chosen)
