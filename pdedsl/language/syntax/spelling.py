"""Recognises the notation of papers and of other languages, and says how this language writes it."""

import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from lark import Token

from pdedsl.language.syntax.diagnostics import Refusal
from pdedsl.language.syntax.source import RESERVED_WORDS, STATEMENT_WORDS, UNREADABLE, Source, Span

STATEMENT_SYNONYMS = {
    **dict.fromkeys(("pde", "ode", "eq", "eqn", "solve"), "equation"),
    **dict.fromkeys(("bc", "dirichlet", "neumann", "robin"), "boundary"),
    **dict.fromkeys(("var", "variable", "variables", "field", "function"), "unknown"),
    **dict.fromkeys(("def", "define"), "let"),
    **{"ic": "initial", "init": "initial", "terminal": "final", "constant": "const", "param": "const"},
    **dict.fromkeys(("error", "metric"), "measure"),
}
UNBOUNDED = (
    "unbounded domains are not supported yet",
    "cut the domain off where the solution has settled, and give a boundary condition there",
)
COMPLEX_FIELDS = "complex fields are not supported yet; write the real and imaginary parts as two unknowns"
NAME_ADVICE = {
    "e": "the exponential is `exp(...)`",
    "n": "the outward normal is `normal`, and the normal derivative `dn(u)`",
    "t": "declare time, as in `time t in [0, 1]`",
}
FUNCTION_ADVICE = {
    **dict.fromkeys(("heaviside", "step", "piecewise"), "write `if(x < 0, a, b)`"),
    **dict.fromkeys(("delta", "dirac", "diracdelta"), "use a narrow Gaussian for a point source"),
    **dict.fromkeys(("circle", "disk", "disc", "sphere"), "write `ball(centre, radius)`"),
    **dict.fromkeys(("rectangle", "rect", "cube"), "write `box(low, high)`"),
    **dict.fromkeys(("conj", "re", "im"), COMPLEX_FIELDS),
    **dict.fromkeys(("d", "dx", "dy", "dt", "derivative"), "write `diff(u, x)` or `u_x`"),
    "pow": "write `a^b`",
    "union": "write `A + B`",
}

_FUNCTION = r"(?:exp|log|ln|sqrt|a?sin|a?cos|a?tan|sinh|cosh|tanh|sech|erfc?|abs|sign|grad|div|curl|laplace)"
_NAME = r"[^\W\d]\w{0,40}"
_ARGUMENT = r"(?:[^()\n]|\([^()\n]*\))*"
_ORDER = r"(?:\^?[2-8]|[²³⁴])?"
_SUPERSCRIPTS = str.maketrans("⁺⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "+-0123456789")
_LATEX = {"Delta": "laplace({})", "nabla": "grad({})", "nabla^2": "laplace({})", r"nabla\cdot": "div({})"}
_FORMS = {
    "const": "const d = 10",
    "let": "let k = 1 + x^2",
    "domain": "domain x in [0, 1], y in [0, 2]",
    "time": "time t in [0, 1]",
    "unknown": "unknown u, w[2]",
    "equation": "equation LEFT = RIGHT",
    "boundary": "boundary LEFT = RIGHT on PARTS where TEST",
    "initial": "initial u = sin(x)",
    "final": "final u = sin(x)",
    "periodic": "periodic x, y",
    "constraint": "constraint p = 0 at (0, 0)",
    "exact": "exact u = sin(x)",
    "solver": 'solver sampler = "das-g", seed = 1',
    "measure": "measure mse on grid(256) in BOX",
}


def plain_digits(superscript: str) -> str:
    return superscript.translate(_SUPERSCRIPTS)


class _Habit(NamedTuple):
    pattern: str
    message: str
    fix: str | Callable[[re.Match[str]], str] = ""  # replaces the match
    advice: str = ""  # for where no text can be offered


def _subscripted(found: re.Match[str]) -> str:
    steps = re.findall(r"[d∂] *([^\W\d²³⁴][01]?)\^?(\d?)", plain_digits(found["by"]))
    return f"{found['of']}_{''.join(name * int(order or 1) for name, order in steps)}"


def _primed(found: re.Match[str]) -> str:
    declared = re.search(r"(?m)^ *(?:time|domain) +(\w+)", found.string)
    return f"{found[1]}_{(declared[1] if declared else 'x') * len(found[2])}"


def _unlatexed(found: re.Match[str]) -> str:
    return _LATEX[found[1].replace(" ", "")].format(found[2])


_SUBSCRIPT = "a derivative is written with a subscript"
_HABITS = (
    _Habit(
        rf"(?<!\w)[d∂]{_ORDER} *(?P<of>{_NAME}) */ *(?P<by>(?:[d∂] *[^\W\d²³⁴]\d?{_ORDER})+)", _SUBSCRIPT, _subscripted
    ),
    _Habit(
        rf"(?<!\w)[d∂] */ *[d∂]({_NAME}) *\(({_ARGUMENT})\)",
        "the derivative of an expression is `diff`",
        r"diff(\2, \1)",
    ),
    _Habit(rf"(?:∂|\\partial)_?({_NAME}) +({_NAME})", _SUBSCRIPT, r"\2_\1"),
    _Habit(r"'([\w.-]{2,40})'", "text goes in double quotes", r'"\1"'),
    _Habit(rf"({_NAME})('+)", _SUBSCRIPT, _primed),
    _Habit(rf"({_NAME})_\{{ *(\w+) *\}}", "a subscript has no braces", r"\1_\2"),
    _Habit(rf"({_NAME})\[(\d+)\]_(\w+)", "a subscript goes on a name", r"\1\2_\3"),
    _Habit(rf"\(({_ARGUMENT})\)_({_NAME})", "the derivative of an expression is `diff`", r"diff(\1, \2)"),
    _Habit(r"\^\{([^{}\n]*)\}", "an exponent is grouped with parentheses", r"^(\1)"),
    _Habit(rf"\\(Delta|nabla\^2|nabla *\\cdot|nabla) *({_NAME})", "LaTeX commands are not read", _unlatexed),
    _Habit(r"\\frac\{([^{}\n]*)\}\{([^{}\n]*)\}", "LaTeX commands are not read", r"(\1)/(\2)"),
    _Habit(r"\\(?:cdot|times)\b", "LaTeX commands are not read", "*"),
    _Habit(r"∞|\\infty", UNBOUNDED[0], advice=UNBOUNDED[1]),
    _Habit(r"\\([A-Za-z]+)", "LaTeX commands are not read", r"\1"),
    _Habit(
        r"(?m)\\ *$",
        "a line needs no backslash to continue",
        advice="end it with an operator, or break it inside brackets",
    ),
    _Habit(r"∇\^2", "the Laplacian is written `laplace(u)` or `∇²u`", "∇²"),
    _Habit(rf"\(({_NAME}) *· *∇\) *({_NAME})", "convection is written with `dot` and `grad`", r"dot(grad(\2), \1)"),
    _Habit(r"\b(?:np|numpy|math|torch|sympy|sp|jnp|tf|dde)\.(\w+)", "names have no module in front", r"\1"),
    _Habit(rf"\b({_FUNCTION})(\^\d+|[²³⁴]) *\(({_ARGUMENT})\)", "a power goes after the argument", r"\1(\3)\2"),
    _Habit(rf"\b({_FUNCTION}) +([\w.]+)", "a function's argument goes in parentheses", r"\1(\2)"),
    _Habit(
        rf"(?i)\b({_FUNCTION})\[([^][\n]*)\]",
        "a function has a lower-case name and parentheses",
        lambda found: f"{found[1].lower()}({found[2]})",
    ),
    _Habit(rf"√ *(?:\(({_ARGUMENT})\)|([\w.]+))", "a square root is `sqrt`", r"sqrt(\1\2)"),
    _Habit(r"==|:=", "equality is a single `=`", "="),
    _Habit(r"&&?", "tests are joined with `and`", " and "),
    _Habit(r"\.([*/^])", "operators have no dot", r"\1"),
    _Habit(r"\b(\d+\.?\d*)[dD]([-+]?\d+)\b", "an exponent is written with `e`", r"\1e\2"),
    _Habit(r"(?m)(?<==) *(-?\d+),(\d+) *$", "a decimal number is written with a point", r" \1.\2"),
    _Habit(r"\b\d+\.?\d*j\b", "this is a complex number", advice=COMPLEX_FIELDS),
    _Habit(r"(?m); *$", "a statement needs no `;`", " "),
    _Habit(r"//|%", "a comment starts with `#`", "#"),
    _Habit(r"\bmax-time\b", "settings are written with `_`", "max_time"),
    _Habit(
        rf"(?<=domain) +({_NAME}(?: *, *{_NAME})+) +in\b",
        "coordinates that share a shape go in parentheses",
        r" (\1) in",
    ),
)
_OTHER_LANGUAGES = {
    "FlexPDE script": r"(?ims)^ *(?:variables|equations|definitions)\b.*^ *boundaries\b",
    "Processing sketch": r"\bvoid +(?:setup|draw) *\(|(?m:^ *size *\(\d+, *\d+.*\);)",
}


def other_language(source: Source) -> Refusal | None:
    """Both share the extension `.pde`."""
    for language, pattern in _OTHER_LANGUAGES.items():
        if found := re.search(pattern, source.code[:20_000]):
            first_line = source.whole.part(found.start(), found.start() + len(found[0].partition("\n")[0]))
            help = "the extension is shared; a model here is made of `domain`, `unknown` and `equation` statements"
            return Refusal(f"this looks like a {language}, not a pdedsl model", help, first_line)
    return None


def foreign_notation(fault: Span) -> Refusal | None:
    """The habit, if any, that explains an error at this place."""
    code, line = fault.source.code, fault.lines()
    for habit in _HABITS:
        for found in re.compile(habit.pattern).finditer(
            code, max(line.start, fault.start - 200), min(line.end, fault.end + 200)
        ):
            if found.start() <= fault.start < found.end():
                span = Span(fault.source, *found.span())
                fixed = habit.fix(found) if callable(habit.fix) else found.expand(habit.fix)
                return Refusal(habit.message, habit.advice or write(span, fixed), span)
    return None


def write(span: Span, replacement: str) -> str:
    return f"write `{span.corrected(replacement)}`"


def missing_statement_word(statement: Span, word: str, intended: str | None) -> Refusal:
    first = statement.part(0, max(1, len(word)))
    if intended:
        return Refusal(f"there is no statement `{word}`", write(first, intended), first)
    if re.match(r"[-+*^=]|/(?!/)", statement.code) or word in ("on", "where"):
        return Refusal(
            f"a statement cannot start with `{first.text}`", "indent the line to continue the one above", first
        )
    help = f"the statements are {', '.join(STATEMENT_WORDS)}"
    return foreign_notation(first) or Refusal("a line must start with a statement word", help, first)


def stray_character(statement: Span, offset: int) -> Refusal:
    span = statement.part(offset, offset + 1)
    if span.text == UNREADABLE:
        return Refusal("this character could not be read", "save the file as UTF-8, or retype the character", span)
    if span.text == '"':
        return Refusal("this quotation mark is never closed", span=span)
    described = f"`{span.text}` ({unicodedata.name(span.code, 'unnamed').lower()})"
    help = {
        ";": "put each statement on its own line",
        "{": "group with parentheses",
        "∂": "write `u_x` or `diff(u, x)`",
    }
    return foreign_notation(span) or Refusal(f"{described} is not part of the language", help.get(span.text, ""), span)


def unexpected_token(statement: Span, read: Sequence[Token], token: Token, accepted: Collection[str]) -> Refusal:
    if not read and token.type == "$END":
        return Refusal("expected an expression", span=statement)
    form = _FORMS.get(read[0]) if read else None
    usage = f"the statement has the form `{form}`" if form else ""
    expected = _expectation(accepted)
    if token.type == "$END":
        if (bracket := _unclosed(read)) and "TIMES" in accepted:
            return Refusal(f"this `{bracket}` is never closed", span=_span(statement, bracket))
        return Refusal(f"expected {expected} after `{read[-1]}`", usage, _span(statement, read[-1]))
    span = _span(statement, token)
    return (
        foreign_notation(span)
        or _misplaced(statement, read, token, accepted)
        or Refusal(f"expected {expected}, found `{token}`", usage, span)
    )


def _misplaced(statement: Span, read: Sequence[Token], token: Token, accepted: Collection[str]) -> Refusal | None:
    span, bracket = _span(statement, token), _unclosed(read)
    if token == "on" and list(read) == ["measure"]:
        return None  # the name is left out, not misspelt
    if token in RESERVED_WORDS and "NAME" in accepted and not (token in ("on", "where", "at") and "NUMBER" in accepted):
        return Refusal(f"`{token}` is a reserved word, so it cannot be a name", "choose another name", span)
    if token == "Δ" and "NAME" in accepted:
        return Refusal("`Δ` is the Laplacian, so it cannot be part of a name", write(span, "d"), span)
    if token.type in ("NAME", "NUMBER", "LPAR", "DELTA", "NABLA") and "TIMES" in accepted:
        return _missing_product(statement, read[-1], token)
    if token in (")", "]") and (bracket is None or bracket + token not in ("()", "[]")):
        if bracket is None:
            return Refusal(f"this `{token}` closes nothing", write(span, ""), span)
        return Refusal(f"`{bracket}` is closed by `{token}`", write(span, ")" if bracket == "(" else "]"), span)
    if token == "=" and bracket and "TIMES" in accepted and "=" not in read:
        return Refusal(f"this `{bracket}` is never closed", span=_span(statement, bracket))
    if token == "=" and "COMPARE" in accepted and (bracket or "where" in read):
        return Refusal(
            "a test compares with `<`, `<=`, `>` or `>=`", "a plane of the boundary is named with `on`", span
        )
    if token == "=" and "on" in read and (joiner := next((t for t in read[::-1] if t in ("and", "or")), None)):
        span = _span(statement, joiner)
        return Refusal("parts of the boundary are separated by commas", write(span, ",").replace(" ,", ","), span)
    if (
        token == ","
        and not bracket
        and read
        and read[0] in ("const", "let", "exact", "equation", "initial", "boundary")
    ):
        return Refusal(f"`{read[0]}` takes one `=`", f"start a new line with `{read[0]}` for the next", span)
    return None


def _missing_product(statement: Span, left: Token, right: Token) -> Refusal:
    gap = statement.part(left.end_pos or 0, right.start_pos or 0)
    # Mend the whole run, so that `2 pi x` takes one round and not two.
    run = re.match(rf"(?: *(?!(?:{'|'.join(RESERVED_WORDS)})\b)[\w.]+)*", statement.code[gap.start - statement.start :])
    factors = statement.part(left.end_pos or 0, (left.end_pos or 0) + (run.end() if run else 0))
    fix = write(factors, "*" + "*".join(factors.text.split())) if factors.text else write(gap, "*")
    return Refusal(
        f"missing `*` between `{left}` and `{right}`", fix, _span(statement, left).through(_span(statement, right))
    )


def _expectation(accepted: Collection[str]) -> str:
    if "NUMBER" in accepted:
        return "an expression"
    if set(accepted) in ({"ON"}, {"LPAR"}):
        return "`on`" if "ON" in accepted else "`(`"
    names = {"NAME": "a name", "STRING": "a file name in quotes", "EQUAL": "`=`", "IN": "`in`", "RPAR": "`)`"}
    names |= {"RSQB": "`]`", "VBAR": "`|`", "_RANGE": "`..`", "COMMA": "`,`", "$END": "the end of the statement"}
    return " or ".join(text for name, text in names.items() if name in accepted) or "an operator"


def _unclosed(tokens: Sequence[Token]) -> Token | None:
    opened: list[Token] = []
    for token in tokens:
        if token in ("(", "["):
            opened.append(token)
        elif token in (")", "]"):
            opened.pop()
    return opened[-1] if opened else None


def _span(statement: Span, token: Token) -> Span:
    return statement.part(token.start_pos or 0, token.end_pos or 0)
