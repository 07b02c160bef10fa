"""The error of a fit: what the noise, the forward solve's own error and the step that is left do to the constants.

Each moves the constants by J⁺ times a change of the rows, and the fields by their sensitivities times that.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from pdedsl.engine.balancing.noise import noise_of
from pdedsl.engine.estimate.regression import Fit, is_mostly_noise, references_of_constants
from pdedsl.engine.patches.answers import Answer, Misfit
from pdedsl.engine.patches.inverse.descent import Iterate
from pdedsl.engine.sampling.validation import Validation


@dataclass(frozen=True)
class _Tuning:
    least_share: float = 0.03  # of a mode that no row notices, for a constant to be named as free
    least_noise: float = 1e-14  # of the values' spread
    most_contrast: float = 1e3  # between the noise of two tables, each against its spread, in their weights


_TUNING = _Tuning()


@dataclass(frozen=True)
class Uncertainty:
    """Its errors are absolute, and of the unknowns and then the constants."""

    at: Iterate  # with all rows, and over the whole span

    @cached_property
    def discretisation(self) -> Tensor:
        """The solve's error may be just the change of the rows that moves the constants most."""
        answer, tables = self.at.prediction.answer, self.at.prediction.forward.tables
        own = tables.spreads.new_tensor(answer.errors) * tables.spreads.new_tensor(answer.references)
        in_rows = (own[tables.fields] / self.at.deviations[tables.owners]).norm()
        return (self._padded(own) + in_rows * self._moved_by(self._whitening)).nan_to_num(math.inf, math.inf)

    @cached_property
    def leftover(self) -> Tensor:
        return self._moved_by((self.at.sizes * self.at.step(math.inf))[:, None])

    @cached_property
    def statistical(self) -> Tensor:
        tables, errors = self.at.prediction.forward.tables, self._fit.deviation * self._moved_by(self._whitening)
        errors = errors.maximum(tables.unexplained(self._tables, len(errors)))
        for index, (error, _) in enumerate(self._standard_errors, self._unknowns):
            errors[index] = error
        return errors

    @cached_property
    def errors(self) -> Tensor:
        return torch.hypot(self.discretisation + self.leftover, self.statistical)

    @cached_property
    def references(self) -> Tensor:
        prediction = self.at.prediction
        errors = self.errors[self._unknowns :]
        of_constants = references_of_constants(prediction.constants.abs(), errors, prediction.natural_sizes)
        return torch.cat([errors.new_tensor(prediction.answer.references), of_constants])

    @cached_property
    def free(self) -> list[str]:
        """The constants that can change and no row notices."""
        spectrum, names = self.at.spectrum, self.at.prediction.forward.setting.system.names[self._unknowns :]
        shares = spectrum.right[:, spectrum.values < self.at.unnoticed].norm(dim=1)
        return [name for name, share in zip(names, shares, strict=True) if share > _TUNING.least_share]

    @property
    def noise(self) -> Tensor:
        """Of each table, to weight it by. One that cannot tell its own is taken to be like the noisiest."""
        tables, fit = self.at.prediction.forward.tables, self._fit
        relative = tables.spreads.new_tensor([noise_of(table) for table in self._tables]) / tables.spreads
        most = relative.max().clamp(min=_TUNING.least_noise)
        return tables.spreads * relative.where(~fit.is_untold, most).clamp(min=most / _TUNING.most_contrast)

    def answer(self) -> Answer:
        prediction, errors = self.at.prediction, self.errors
        relative = (errors / self.references).where(errors != 0, 0).nan_to_num(math.inf, math.inf)
        known = [is_known and not self.free for _, is_known in self._standard_errors]
        misfit = Misfit(
            [e if is_known else math.nan for e, is_known in zip(errors[self._unknowns :].tolist(), known, strict=True)],
            {table.term.label: noise_of(table) for table in self._tables},
            self._fit.tells_its_noise,
            is_mostly_noise(float(self.statistical[relative.argmax()]), float(errors[relative.argmax()])),
        )
        patches = prediction.answer.patches.with_constants(prediction.constants)
        figures = {"errors": relative.tolist(), "references": self.references.tolist()}
        return replace(prediction.answer, patches=patches, misfit=misfit, **figures)  # type: ignore[arg-type]

    @property
    def _unknowns(self) -> int:
        return len(self.at.prediction.answer.errors)

    @cached_property
    def _tables(self) -> list[Validation]:
        return self.at.prediction.forward.tables.with_misfit(self.at.prediction.misfit, self.at.deviations)

    @cached_property
    def _fit(self) -> Fit:
        return Fit.of(self._tables, self.at.prediction.forward.tables.split(self.at.spectrum.left))

    @cached_property
    def _standard_errors(self) -> list[tuple[Tensor, bool]]:
        return [self._fit.standard_error(row) for row in self._whitening]

    @cached_property
    def _whitening(self) -> Tensor:
        """(constant, mode): the changes that each alter the rows by one."""
        spectrum = self.at.spectrum
        return self.at.sizes[:, None] * spectrum.right / spectrum.values.clamp(min=self.at.unnoticed)

    def _moved_by(self, changes: Tensor) -> Tensor:
        """The root of the sum of squares, over changes of the constants, (constant, any)."""
        fields = (self.at.prediction.field_slopes @ changes).square().sum((0, 2)).sqrt()
        return torch.cat([fields, changes.norm(dim=1)])

    def _padded(self, of_unknowns: Tensor) -> Tensor:
        return torch.cat([of_unknowns, torch.zeros_like(self.at.sizes)])
