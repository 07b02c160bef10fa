"""Reads the tables that `data` and `reference` name."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pdedsl.errors import InputError
from pdedsl.language.semantics.evaluator import Evaluator
from pdedsl.language.symbolic.agreement import point_name
from pdedsl.language.syntax import limits
from pdedsl.language.syntax.diagnostics import AlreadyReported, Refusal
from pdedsl.language.syntax.tree import Node, Script
from pdedsl.problem import MEASURED, AtRows, Term
from pdedsl.problem.regions import near_domain
from pdedsl.tables import Names, Table, read_table

FileReader = Callable[[str], bytes]  # from the name in the model; raises `Refusal`


class TableFiles(NamedTuple):
    read: FileReader
    dispensable: bool  # to a stored run, which must open even if an older pdedsl took a table that this one refuses


class Measurements:
    def __init__(self, script: Script, evaluator: Evaluator, files: TableFiles) -> None:
        self._evaluator, self._read_file = evaluator, files.read
        self.files: dict[str, bytes] = {}
        self.terms: list[Term] = []
        self._references: dict[str, list[AtRows]] = {}
        self._lines: dict[tuple[str, str], int] = {}  # by statement word and file name
        for statement in script.all("data", "reference"):
            with evaluator.report.attempt(span := statement.children[0].span):
                try:
                    self._read(statement)
                except Refusal as refusal:
                    if not files.dispensable or span.quoted_as_typed() not in self.files:
                        raise
                    evaluator.report.warn(span, f"this table is left out: {refusal.message}", refusal.help)

    def references(self) -> dict[str, AtRows]:
        return {name: _joined(pieces) for name, pieces in self._references.items()}

    def _read(self, statement: Node) -> None:
        calculus, line = self._evaluator.calculus, statement.span.line
        for field, rows in self._columns(statement):
            if statement.kind == "reference":
                self._references.setdefault(field, []).append(rows)
            else:
                symbol = calculus.symbol(calculus.frame.fields.index(field))
                partials = calculus.partials_in(symbol)
                self.terms.append(Term("data", line, statement.text, rows, (symbol,), (MEASURED,), partials))

    def _columns(self, statement: Node) -> Iterator[tuple[str, AtRows]]:
        name, frame = statement.children[0].span.quoted_as_typed(), self._evaluator.calculus.frame
        if (first := self._lines.setdefault((statement.kind, name), statement.span.line)) != statement.span.line:
            raise Refusal("this table is named twice", f"the other is on line {first}")
        if name not in self.files:
            self.files[name] = self._read_file(name)
        table = self._table(name, frame.unknowns if statement.kind == "data" else frame.fields, statement.kind)
        measured = {field: ~np.isnan(values) for field, values in table.optional.items()}
        if not any(rows.any() for rows in measured.values()):
            lacking = f"no value for {' or '.join(measured)}" if len(table.lines) else "no rows below its header"
            raise Refusal(f"{name} has {lacking}")
        self._refuse_outside(name, table, np.any(list(measured.values()), axis=0))
        self._warn_of_near_names(statement.children[0], table)
        for field, rows in measured.items():
            if rows.any():
                yield field, AtRows(table.required[rows], table.optional[field][rows], (name,))

    def _table(self, name: str, fields: Sequence[str], word: str) -> Table:
        scope, frame = self._evaluator.scope, self._evaluator.calculus.frame
        if any(scope.declarations[each].kind == "unknown" for each in scope.doubtful & scope.declarations.keys()):
            raise AlreadyReported  # its column would seem to be missing
        try:
            inputs = [symbol.name for symbol in frame.inputs]
            return read_table(self.files[name], name, Names(inputs, fields, frame.fields), limits.ROWS[word])
        except InputError as error:
            message, _, help = str(error).partition("; ")
            raise Refusal(message, help) from None

    def _warn_of_near_names(self, name: Node, table: Table) -> None:
        """`V` or `v_measured` was probably meant for the unknown `v`."""
        lacking = {each.lower(): each for each in self._evaluator.calculus.frame.unknowns if each not in table.optional}
        for heading in table.ignored:
            stem = re.split(r"[\W_]", re.sub(r"\[(\d+)]", r"\1", heading))[0]
            if unknown := lacking.get(stem.lower()):
                help = f"if it holds the values of `{unknown}`, head it with just that name"
                self._evaluator.report.warn(name.span, f"the column `{heading}` is ignored", help)

    def _refuse_outside(self, name: str, table: Table, used: np.ndarray) -> None:
        frame = self._evaluator.calculus.frame
        outside = np.flatnonzero(used & ~near_domain(frame, table.required))
        if len(outside):
            where = point_name(frame, table.required[outside[0]], digits=8)
            others = f", and so {'is' if more == 1 else 'are'} {more:,} more" if (more := len(outside) - 1) else ""
            raise Refusal(
                f"{name}:{table.lines[outside[0]]}: the point {where} is outside the domain{others}",
                "check the units and the order of the columns, or remove such rows",
            )


def _joined(pieces: Sequence[AtRows]) -> AtRows:
    points, values = np.concatenate([each.points for each in pieces]), np.concatenate([each.values for each in pieces])
    return AtRows(points, values, tuple(name for each in pieces for name in each.files))


def files_in(folder: Path) -> FileReader:
    def read(name: str) -> bytes:
        path = folder / name
        try:
            if not path.is_file():  # a pipe or a device may never end
                fault = "is not a plain file" if path.exists() else "does not exist"
                raise Refusal(f"{path} {fault}", "a table's name is relative to the model file")
            if path.stat().st_size > limits.TABLE_BYTES:
                raise Refusal(f"{path} is larger than 1 GB, which is the limit")
            return path.read_bytes()
        except OSError as error:
            raise Refusal(f"cannot read {path}: {error.strerror}") from None

    return read
