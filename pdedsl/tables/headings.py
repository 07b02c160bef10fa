"""Finds a model's names in one line of headings, among units and letter case."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pdedsl.errors import InputError
from pdedsl.tables.numbers import is_number, mark_in_doubt, number

_HEADING = re.compile(r"([^\s(\[@]+)\s*(\([^@]*\)|\[[^@]*\])?\s*(?:@\s*(.*))?")  # as in `u (m/s) @ t=0.1`
_SETTING = re.compile(r"(\w+)\s*=\s*([^\s;]*[^\s;,])")
_BEFORE_SETTING = re.compile(r"[,;](?=\s*\w+\s*=)")
_LABEL = re.compile(r"[\w ]+[:=]\s*")  # as in `columns: x t` and `VARIABLES = "x", "t"`
_TIME_UNIT = re.compile(r"[(\[]([mµμun]?s|sec|min|h|d)[)\]]")


class Names(NamedTuple):
    required: Sequence[str]
    optional: Sequence[str] = ()  # if there are any, a table must have one
    unused: Sequence[str] = ()  # the model's other names, whose columns must not stand in for one in another case


class Block(NamedTuple):
    """What each row says at one time. Most tables have one block, with nothing fixed."""

    fixed: Mapping[str, float]  # the inputs that the headings give
    columns: dict[str, int]


class Lacking(Exception):
    """The line is no header, since it lacks these required names, or else every optional one."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names


class _Heading(NamedTuple):
    column: int
    name: str
    unit: str
    settings: str  # COMSOL has a column for each time


def spellings(cells: Sequence[str], delimiter: str) -> Iterator[list[str]]:
    """The headings that a line may mean: without a label in front, if it may have one, and then whole."""
    headings = [cell.strip() for cell in cells] or [""]
    headings[0] = headings[0].lstrip("#% \t")
    if delimiter != " ":
        if label := _LABEL.match(headings[0]):
            yield [headings[0][label.end() :].strip('"'), *headings[1:]]
        yield headings
        return
    headings = _with_units(headings if headings[0] else headings[1:])
    if label := _LABEL.match(" ".join(headings)):
        yield headings[len(label[0].split()) :]
    yield headings


def _with_units(words: Sequence[str]) -> list[str]:
    """Between spaces, `u (m/s) @ t=0.1` is still one heading."""
    headings: list[str] = []
    for word in words:
        last = headings[-1] if headings else ""
        is_open = sum(map(last.count, "([")) > sum(map(last.count, ")]"))
        if last and (is_open or word.startswith(("(", "[", "@")) or ("@" in last and last[-1] in "@,;:")):
            headings[-1] += f" {word}"
        else:
            headings.append(word)
    return headings


def blocks_of(texts: Sequence[str], names: Names) -> list[Block]:
    """Raises `Lacking` if these are not the headings of such a table, and `InputError` if they are unclear."""
    headings = [
        _Heading(column, *parts.groups("")) for column, text in enumerate(texts) if (parts := _HEADING.fullmatch(text))
    ]
    plain = [heading for heading in headings if not heading.settings]
    inputs = _named(plain, names.required, names, any_case=True)
    if "t" in inputs and not _may_be_time(inputs):
        del inputs["t"]
    missing = [name for name in names.required if name not in inputs]
    capitals = bool(inputs) and all(found[0].name != name == name.lower() for name, found in inputs.items())
    taken = {heading.column for found in inputs.values() for heading in found}

    def fields(among: Sequence[_Heading]) -> dict[str, list[_Heading]]:
        # Beside u, a column V may be a voltage and not v, unless the inputs are in capitals too.
        others = [heading for heading in among if heading.column not in taken]
        any_case = capitals or not _named(others, names.optional, names, any_case=False)
        return _named(others, names.optional, names, any_case)

    if not missing and ((found := fields(plain)) or not names.optional):
        return [Block({}, _each_once(inputs | found))]
    blocks, groups = [], _by_setting(headings, names.required)
    for fixed, among in groups.items():
        if set(missing) <= dict(fixed).keys() and ((found := fields(among)) or not names.optional):
            if twice := [name for name, _ in fixed if name in inputs]:
                raise InputError(f"{twice[0]} has a column, and is also set in the heading `{texts[among[0].column]}`")
            blocks.append(Block({name: _setting(name, text) for name, text in fixed}, _each_once(inputs | found)))
    if not blocks:
        given = {name for fixed in groups for name, _ in fixed}
        raise Lacking([name for name in missing if name not in given])
    return blocks


def _named(
    headings: Sequence[_Heading], wanted: Sequence[str], names: Names, any_case: bool
) -> dict[str, list[_Heading]]:
    """The headings that name each best: as it is spelled before in another case, and bare before with a unit."""
    known, by_letters = {*names.required, *names.optional, *names.unused}, defaultdict(list)
    for heading in headings:
        by_letters[heading.name.lower()].append(heading)
    named = {}
    for name in wanted:
        alike = by_letters[name.lower()]
        found = [heading for heading in alike if heading.name == name]
        if any_case and not found and name != "T":  # a column t is the time
            found = [heading for heading in alike if heading.name not in known]
        if found:
            named[name] = [heading for heading in found if not heading.unit] or found
    return named


def _may_be_time(inputs: Mapping[str, Sequence[_Heading]]) -> bool:
    """Beside x, a column T is a temperature."""
    time = inputs["t"][0]
    if time.name == "t" or _TIME_UNIT.fullmatch(time.unit):
        return True
    return not re.search(r"[KCF][)\]]$", time.unit) and not any(found[0].name.islower() for found in inputs.values())


def _by_setting(
    headings: Sequence[_Heading], inputs: Sequence[str]
) -> dict[tuple[tuple[str, str], ...], list[_Heading]]:
    groups = defaultdict(list)
    for heading in headings:
        if heading.settings:
            settings = _SETTING.findall(_BEFORE_SETTING.sub(" ", heading.settings))
            groups[tuple((name, text) for name, text in settings if name in inputs)].append(heading)
    return groups


def _setting(name: str, text: str) -> float:
    if not is_number(text) or mark_in_doubt(text) == ",":
        raise InputError(f"a heading has {name}={text} where a number with a decimal point should be")
    return number(text)


def _each_once(named: Mapping[str, Sequence[_Heading]]) -> dict[str, int]:
    columns = {name: found[0].column for name, found in named.items()}
    if len(set(columns.values())) < sum(map(len, named.values())):
        raise InputError(f"the header must name each of {', '.join(named)} just once")
    return columns
