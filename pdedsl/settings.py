"""The one record of solver settings, shared by the command line, the `solver` statement and the Python API."""

import difflib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import reduce
from numbers import Integral, Real
from typing import Any

from pdedsl.errors import InputError


@dataclass(frozen=True)
class Option:
    """What a setting accepts: one of `choices`, or a number of `kind` from `least` to `most`."""

    kind: type
    help: str
    choices: tuple[str, ...] = ()
    least: float = 0
    most: float = math.inf

    def checked(self, name: str, value: object) -> Any:
        if self.choices:
            if value not in self.choices:
                raise InputError(f"{name} must be one of {', '.join(self.choices)}, not {value!r}")
            return value
        if isinstance(value, bool) or not isinstance(value, Integral if self.kind is int else Real):
            raise InputError(f"{name} must be a {'whole ' if self.kind is int else ''}number, not {value!r}")
        if not self.least <= value <= self.most:  # type: ignore[operator]
            span = f"at least {self.least}" if self.most == math.inf else f"from {self.least} to {self.most}"
            raise InputError(f"{name} must be {span}, not {value}")
        return self.kind(value)


def _setting(default: Any, option: Option) -> Any:
    return field(default=default, metadata={"option": option})


def _choice(help: str, *choices: str) -> Any:
    return _setting(choices[0], Option(str, help, choices))


@dataclass(frozen=True)
class Settings:
    """A size left as None is chosen from the problem and from measurements during the solve."""

    seed: int = _setting(0, Option(int, "Seed of every random choice.", most=2**32 - 1))
    tol: float = _setting(1e-7, Option(float, "Stop when the estimated relative error is under this.", most=1))
    max_time: float | None = _setting(None, Option(float, "Stop after this many seconds."))
    preset: str = _choice("paper runs the published algorithm, with its network, Adam and float32.", "default", "paper")
    sampler: str = _choice(
        "Where the training points go.", "das-r", "das-g", "uniform", "sobol", "rar", "rad", "das-cold", "das-unmixed"
    )
    optimizer: str = _choice("How the weights are updated.", "gauss-newton", "adam")
    network: str = _choice(
        "The trial function: patches of polynomials, or a kind of network. auto chooses.",
        *("auto", "patches", "quadratic", "sine", "plain", "mlp"),
    )
    device: str = _choice("Where to compute; auto takes a CUDA card if it is faster.", "auto", "cpu", "cuda")
    dtype: str = _choice("Floating-point type.", "float64", "float32")
    points: int | None = _setting(None, Option(int, "Interior training points a stage.", least=16, most=1_000_000))
    stages: int | None = _setting(None, Option(int, "Most sampling stages to run.", least=1))
    width: int | None = _setting(None, Option(int, "Units in each hidden layer.", least=2, most=512))
    depth: int | None = _setting(None, Option(int, "Number of hidden layers.", least=1, most=16))
    epochs: int | None = _setting(None, Option(int, "Adam's passes over the points in a stage.", least=1))
    batch: int | None = _setting(None, Option(int, "Interior points in each of Adam's minibatches.", least=16))

    @staticmethod
    def layered(*layers: Mapping[str, object]) -> "Settings":
        """Later layers override earlier ones, and all of them override what the preset implies."""
        settings = reduce(Settings.updated, layers, Settings())
        if settings.preset == "paper":
            settings = reduce(Settings.updated, layers, Settings(optimizer="adam", network="mlp", dtype="float32"))
        elif settings.optimizer != "adam" and (settings.epochs or settings.batch):
            raise InputError("epochs and batch are settings of Adam; add the optimizer adam or the preset paper")
        return settings

    def updated(self, changes: Mapping[str, object]) -> "Settings":
        """A copy with the changes checked and applied; None leaves a setting as it is."""
        for name in changes:
            if name not in OPTIONS:
                nearest = difflib.get_close_matches(name, OPTIONS, n=1)
                hint = f"did you mean `{nearest[0]}`?" if nearest else f"the settings are {', '.join(OPTIONS)}"
                raise InputError(f"there is no setting `{name}`; {hint}")
        given = {name: OPTIONS[name].checked(name, value) for name, value in changes.items() if value is not None}
        return replace(self, **given)


OPTIONS: dict[str, Option] = {setting.name: setting.metadata["option"] for setting in fields(Settings)}
