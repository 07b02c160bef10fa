"""The multilayer perceptron: a Taylor jet goes forward through it, and one pass back gives every Jacobian row.

    h_k = σ(W_k h_(k-1) + b_k),    u = offset + scale·(W [h_0, h_1, ..., h_L] + b)

Each block is one layer's matrix, with the bias as its last column. With a `projection` block, the first hidden
layer also sees the squares of learned linear forms of the inputs, and so any quadratic, however it is turned.
With `skips`, the output layer reads the features h_0 and every hidden layer, and otherwise only the last.
Inferred constants are further outputs, of a layer that reads nothing.

A layer's part of a row is cotangent ⊗ input: Goodfellow, Efficient per-example gradient computations, 2015.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from pdedsl.engine.ansatz import quadratic_form
from pdedsl.engine.ansatz.blocks import Blocks
from pdedsl.engine.runtime.hardware import hardware_of
from pdedsl.engine.taylor import activations, diagonal
from pdedsl.engine.taylor.jets import Channels, Trace, mixed
from pdedsl.engine.terms import Expression

PROJECTION, OUTPUT, PRODUCTS, CONSTANTS = "projection", "output", "products", "constants"
MANY_INPUTS = 25  # from here on a learned projection has too many weights, and the inputs' jet is kept diagonal
_FIXED = ("centre", "radius", "offset", "scale", "forms")
_FIRST_ACTIVATIONS = {"tanh": activations.tanh, "sine": activations.sine}


def hidden_name(index: int) -> str:
    return f"hidden{index + 1}"


@dataclass(frozen=True)
class Pass:
    """A forward pass: the fields' jet, and for each layer its input and the trace of its activation."""

    channels: Channels
    by_unit: bool
    fields: Tensor
    jet: Tensor
    inputs: Mapping[str, Tensor]  # without the network's own, if their jet is diagonal
    traces: Mapping[str, Trace]


@dataclass(frozen=True)
class Network:
    blocks: Blocks
    # Features enter as (feature - centre)/radius, and fields leave as offset + scale*output.
    centre: Tensor
    radius: Tensor
    offset: Tensor
    scale: Tensor
    forms: Tensor  # (any, feature): linear forms that are not learned, whose squares join the inputs
    first_activation: str
    skips: bool = True

    @cached_property
    def layers(self) -> dict[str, Tensor]:
        return self.blocks.views()

    @property
    def hidden(self) -> list[str]:
        return [name for name in self.blocks.shapes if name not in (PROJECTION, OUTPUT, PRODUCTS, CONSTANTS)]

    @property
    def size(self) -> int:
        return len(self.blocks.vector)

    @property
    def width(self) -> int:
        return max(self.blocks.shapes[name][0] for name in self.hidden)

    @property
    def feature_count(self) -> int:
        return len(self.centre)

    @property
    def kind(self) -> str:
        return "network"

    def holding(self, vector: Tensor) -> "Network":
        return replace(self, blocks=self.blocks.holding(vector))

    def with_layers(self, layers: Mapping[str, Tensor]) -> "Network":
        return replace(self, blocks=Blocks.of({**self.layers, **layers}))

    def rescaled(self, scale: Tensor) -> "Network":
        """The same function, with its output layer in other units."""
        factors = self._by_last_layer(self.scale / scale)
        factors |= {PRODUCTS: factors[OUTPUT]} if PRODUCTS in self.layers else {}
        return replace(
            self.with_layers({name: self.layers[name] * f[:, None] for name, f in factors.items()}), scale=scale
        )

    def constants(self) -> Tensor:
        first = len(self.layers[OUTPUT])
        return self.offset[first:] + self.scale[first:] * self.blocks.vector[self.size - len(self.scale) + first :]

    def to(self, dtype: torch.dtype) -> "Network":
        return Network.restored(
            self.architecture(), {name: tensor.to(dtype) for name, tensor in self.tensors().items()}
        )

    def _by_last_layer(self, fields: Tensor) -> dict[str, Tensor]:
        names = [name for name in (OUTPUT, CONSTANTS) if name in self.layers]
        return dict(zip(names, fields.split([len(self.layers[name]) for name in names], -1), strict=True))

    def with_skips(self) -> "Network":
        """The same function."""
        if self.skips:
            return self
        skipped = len(self.centre) + self.width * (len(self.hidden) - 1)
        return replace(self.with_layers({OUTPUT: pad(self.layers[OUTPUT], (skipped, 0))}), skips=True)

    def outline(self, width: int) -> "Network":
        """The shapes that it would have at another width, with no storage behind them."""
        first, *deeper = self.hidden
        outputs = (
            self.blocks.shapes[OUTPUT][0],
            (len(self.centre) + width * len(self.hidden) if self.skips else width) + 1,
        )
        changed = {first: (width, self.blocks.shapes[first][1]), OUTPUT: outputs} | dict.fromkeys(
            deeper, (width, width + 1)
        )
        shapes = {name: torch.Size(changed.get(name, shape)) for name, shape in self.blocks.shapes.items()}
        return replace(self, blocks=Blocks(shapes, self.scale[:1].expand(sum(map(torch.Size.numel, shapes.values())))))

    def architecture(self) -> dict[str, Any]:
        return {"layers": list(self.layers), "first_activation": self.first_activation, "skips": self.skips}

    def tensors(self) -> dict[str, Tensor]:
        return self.layers | {name: getattr(self, name) for name in _FIXED}

    @staticmethod
    def restored(architecture: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> "Network":
        blocks = Blocks.of({name: tensors[name] for name in architecture["layers"]})
        fixed = {name: tensors[name] for name in _FIXED}
        return Network(blocks, first_activation=architecture["first_activation"], skips=architecture["skips"], **fixed)

    def jet(self, expression: Expression, points: Tensor) -> Tensor:
        return self.forward(expression.channels, self.prepared(expression, points), by_unit=points.is_cpu).fields

    def chunk_length(self, expression: Expression) -> int:
        """Bounds both a layer's jet and the chunk's rows of the Jacobian."""
        widest = len(expression.channels) * max(self.width, 0 if self.is_diagonal(expression) else len(self.centre))
        return max(16, hardware_of(self.scale).chunk_entries // max(widest, self.size * expression.components // 50))

    def is_diagonal(self, expression: Expression) -> bool:
        """Whether the inputs' jet is kept diagonal. Its cached layout must not hold the tensors of a trace."""
        is_wide = len(self.centre) >= MANY_INPUTS and len(expression.channels.slope_axes) > 1
        return expression.is_plain and is_wide and not torch.compiler.is_exporting()

    def prepared(self, expression: Expression, points: Tensor) -> Tensor:
        if self.is_diagonal(expression):
            return self.prepare_diagonal(expression.channels, points)
        return self.prepare(expression.channels, expression.features(points))

    def prepare(self, channels: Channels, features: Tensor) -> Tensor:
        """The part of the forward pass that no weight enters."""
        jet = torch.cat([features[:1] - self.centre, features[1:]]) / self.radius
        if not len(self.forms):
            return jet
        z = jet @ self.forms.T
        return torch.cat([jet, channels.compose(activations.square(z[0], channels.order), z)[0]], -1)

    def prepare_diagonal(self, channels: Channels, points: Tensor) -> Tensor:
        """Like `prepare`, where the features are just many inputs."""
        return diagonal.diagonal_jet(
            channels, (points - self.centre) / self.radius, 1 / self.radius, bool(len(self.forms))
        )

    def forward(self, channels: Channels, jet: Tensor, reversible: bool = False, by_unit: bool = False) -> Pass:
        """`jet` comes from `prepare`. Only a `reversible` pass can be pulled back; not to a Jacobian if `by_unit`."""
        jet = jet.to(self.blocks.vector.dtype)
        inputs, traces, seen = {}, {}, [jet[..., : len(self.centre)]]

        def affine(name: str, parts: list[Tensor]) -> Tensor:
            """Joining the parts would cost more than multiplying them, so only a reversible pass does."""
            *matrices, bias = self.layers[name].T.split([*(part.shape[-1] for part in parts), 1])
            full = [part for part in parts if len(part) == len(channels)]
            if reversible and full:
                inputs[name] = torch.cat(full, -1) if len(full) > 1 else full[0]
            if len(full) == len(parts):
                z = mixed(parts[0], matrices[0], by_unit)
            else:
                z = diagonal.times(channels, parts[0], matrices[0], len(self.centre)).flatten(0, 1)
            for part, weights in zip(parts[1:], matrices[1:], strict=True):
                z.addmm_(part.flatten(0, 1), weights)
            z = z.unflatten(0, (len(channels), jet.shape[1]))
            z[0] += bias[0]
            return z

        def layer(name: str, parts: list[Tensor], activation: activations.Activation) -> Tensor:
            z = affine(name, parts)
            y, traces[name] = channels.compose(activation(z[0], channels.order + reversible), z)
            return y

        below = [jet, layer(PROJECTION, [jet], activations.square)] if PROJECTION in self.layers else [jet]
        for index, name in enumerate(self.hidden):
            below = [layer(name, below, activations.tanh if index else _FIRST_ACTIVATIONS[self.first_activation])]
            seen += below
        outputs = affine(OUTPUT, seen if self.skips else below)
        if PRODUCTS in self.layers:
            outputs += quadratic_form.form_jet(channels, self.layers[PRODUCTS], seen[0][0], 1 / self.radius)
        if CONSTANTS in self.layers:
            outputs = torch.cat([outputs, affine(CONSTANTS, [outputs[..., :0]])], -1)
        fields = outputs * self.scale
        fields[0] += self.offset
        return Pass(channels, by_unit, fields, jet, inputs, traces)

    def _pull_back(self, done: Pass, cotangent: Tensor) -> Iterator[tuple[str, Tensor]]:
        """From the cotangent of the fields to that of each layer's affine output."""
        at_last_layers = self._by_last_layer(cotangent * self.scale)
        yield from at_last_layers.items()
        at_output = at_last_layers[OUTPUT]
        if PRODUCTS in self.layers:
            yield PRODUCTS, at_output
        direct = self.layers[OUTPUT][:, len(self.centre) * self.skips : -1].split(self.width, 1)
        above = OUTPUT
        for name, weights in zip_longest(reversed(self.hidden), reversed(direct)):
            if above == OUTPUT:
                incoming = mixed(at_output, weights, done.by_unit)
            else:
                incoming = mixed(cotangent, self.layers[above][:, :-1], done.by_unit)
            if above != OUTPUT and self.skips:
                incoming.addmm_(at_output.flatten(0, 1), weights)
            above, cotangent = (
                name,
                done.channels.pull_back(done.traces[name], incoming.unflatten(0, cotangent.shape[:2])),
            )
            yield name, cotangent
        if PROJECTION in self.layers:
            incoming = mixed(cotangent, self.layers[self.hidden[0]][:, len(self.centre) : -1], done.by_unit)
            yield (
                PROJECTION,
                done.channels.pull_back(done.traces[PROJECTION], incoming.unflatten(0, cotangent.shape[:2])),
            )

    def jacobian(self, done: Pass, cotangent: Tensor, rows: Tensor) -> None:
        """Fills one row for each group of neighbouring sites: the sum of cotangent ⊗ input over channels and sites."""
        blocks, sites = self.blocks.views(rows), cotangent.shape[1] // len(rows)

        def grouped(by_site: Tensor) -> Tensor:
            return by_site.unflatten(0, (len(rows), sites))

        def summed(by_site: Tensor) -> Tensor:
            return grouped(by_site).sum(1) if sites > 1 else by_site

        for name, pulled in self._pull_back(done, cotangent):
            if (leading := self._leading_columns(done, name, pulled)) is not None:
                blocks[name][:, :, : leading.shape[-1]] = summed(leading)
            if name in done.inputs:
                left, right = (grouped(part.transpose(0, 1)).flatten(1, 2) for part in (pulled, done.inputs[name]))
                blocks[name][:, :, -1 - right.shape[-1] : -1] = torch.bmm(left.mT, right)
            if name != PRODUCTS:
                blocks[name][:, :, -1] = summed(pulled[0])

    def gradient(self, done: Pass, cotangent: Tensor) -> Tensor:
        """The sum of the Jacobian's rows, without forming them."""
        total = torch.empty_like(self.blocks.vector)
        blocks = self.blocks.views(total)
        for name, pulled in self._pull_back(done, cotangent):
            if (leading := self._leading_columns(done, name, pulled)) is not None:
                blocks[name][:, : leading.shape[-1]] = leading.sum(0)
            if name in done.inputs:
                inputs = done.inputs[name]
                blocks[name][:, -1 - inputs.shape[-1] : -1] = pulled.flatten(0, 1).T @ inputs.flatten(0, 1)
            if name != PRODUCTS:
                blocks[name][:, -1] = pulled[0].sum(0)
        return total

    def _leading_columns(self, done: Pass, name: str, pulled: Tensor) -> Tensor | None:
        """At each site, the derivatives by the weights that read the inputs other than through a full jet."""
        count = len(self.centre)
        if name == PRODUCTS:
            return quadratic_form.form_rows(done.channels, pulled, done.jet[0, :, :count], 1 / self.radius)
        columns = self.blocks.shapes[name][1] - 1 - (done.inputs[name].shape[-1] if name in done.inputs else 0)
        return diagonal.outer(done.channels, pulled, done.jet[..., :columns], count) if columns else None
