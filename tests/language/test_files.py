import pytest

from pdedsl.errors import InputError
from pdedsl.language import ModelError, load, parse, to_text

CLEAN = """\
# Température d'une plaque
const    mu = 0.5
domain   x in [-1, 1], y in [0, 1]
time     t in [0, 1]
unknown  u
equation u_t = mu*laplace(u) -
         if(x <= 0, x^2, 0)*diff(u, y)
final    u = sin(pi*y)
boundary dn(u) = 0
solver   sampler = "uniform"
"""
PASTED = {"-": "−", " in ": "\u00a0∈\u2009", "laplace(u)": "∆𝑢", "^2": "²", "<=": "≤", "*": "⋅", "pi": "π"}
PASTED |= {"final": "ﬁnal", "diff": "diﬀ", '"uniform"': "“uniform”", "unknown": "un\u00adknown\u200b"}


def pasted(text):
    for plain, typeset in PASTED.items():
        text = text.replace(plain, typeset)
    return text


SAVED = {
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + pasted(CLEAN)).encode("utf-16-be"),
    "tabs": CLEAN.replace("  ", "\t").encode(),
    "cp1252": CLEAN.encode("cp1252"),
    "no final newline": CLEAN.rstrip().encode(),
    "trailing spaces": CLEAN.replace("\n", " \t\n").encode(),
    "pasted from a PDF": pasted(CLEAN).encode(),
}


@pytest.mark.parametrize("variant", SAVED)
def test_a_saved_file_reads_like_the_clean_one(variant, tmp_path):
    path = tmp_path / "plate.pde"
    path.write_bytes(SAVED[variant])
    problem, clean = load(path), parse(CLEAN)
    assert to_text(problem) == to_text(clean)
    assert [term.line for term in problem.terms] == [6, 8, 9]
    assert (problem.name, problem.warnings) == ("plate", ())


def test_a_superscript_is_a_power_and_a_subscript_is_a_component():
    problem = parse("domain x in [0, 1]^2\nunknown u\nequation u = x₁²")
    assert problem.terms[0].right == (problem.space[0] ** 2,)


def test_an_undecodable_name_is_located(tmp_path):
    path = tmp_path / "plate.pde"
    path.write_bytes(CLEAN.replace("mu", "µ").encode("cp1252"))
    with pytest.raises(ModelError, match=r"plate\.pde:2:10: error: this character could not be read"):
        load(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"\x89PNG\0\0", "binary"), (CLEAN.encode("utf-32"), "save the model as UTF-8"), (b" " * 1_000_001, "1 MB")],
    ids=["binary", "utf-32", "large"],
)
def test_a_file_that_is_not_a_model(content, message, tmp_path):
    path = tmp_path / "plate.pde"
    path.write_bytes(content)
    with pytest.raises(InputError, match=message):
        load(path)


def test_a_path_that_is_not_a_file(tmp_path):
    with pytest.raises(InputError, match="is a folder"):
        load(tmp_path)
    with pytest.raises(InputError, match="did you mean the bundled model `peak2d`"):
        load("peek2d")


def test_a_local_file_comes_before_a_bundled_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load("peak2d.pde").time is None
    (tmp_path / "peak2d.pde").write_text(CLEAN, encoding="utf-8")
    assert load("peak2d.pde").time_span == (0, 1)
