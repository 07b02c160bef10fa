"""Each model in bad/ and doubtful/ is stored beside the messages that it must get."""

from pathlib import Path

import pytest

from pdedsl.errors import InputError
from pdedsl.language import ModelError, load, parse
from pdedsl.support.resources import bundled_models

HERE = Path(__file__).parent
LINE = "domain x in [0, 1]\nunknown u\nboundary u = 0\n"


def models_in(folder):
    return pytest.mark.parametrize("path", sorted((HERE / folder).glob("*.pde")), ids=lambda path: path.stem)


def stored_messages(path):
    return path.with_suffix(".txt").read_text(encoding="utf-8").rstrip("\n")


@models_in("bad")
def test_a_bad_model_gets_its_stored_errors(path):
    with pytest.raises(ModelError) as refusal:
        parse(path.read_text(encoding="utf-8"), filename=path.name)
    assert str(refusal.value) == stored_messages(path)


@models_in("doubtful")
def test_a_doubtful_model_gets_its_stored_warnings(path):
    problem = parse(path.read_text(encoding="utf-8"), filename=path.name)
    assert problem.warnings
    assert "\n\n".join(problem.warnings) == stored_messages(path)


@models_in("valid")
def test_a_valid_model_gets_no_message(path):
    assert load(path).warnings == ()


@pytest.mark.parametrize("name", bundled_models())
def test_a_bundled_model_gets_no_message(name):
    assert load(name).warnings == ()


@pytest.mark.parametrize(
    "slip", ["2 pi x", "sin x", "sin^2(x)", "Sin[x]", "np.sin(x)", "du/dx", "u'", "u_{x}", "x(x + 1)"]
)
def test_the_corrected_line_is_valid(slip):
    with pytest.raises(ModelError) as refusal:
        parse(f"{LINE}equation u_xx = {slip}")
    corrected = str(refusal.value).rpartition("write `")[2].removesuffix("`")
    assert parse(LINE + corrected).terms[-1].kind == "equation"


@pytest.mark.parametrize("scale", ["1e-13", "1", "1e13"])
@pytest.mark.parametrize("length", ["1e-9", "1", "1e6"])
def test_the_exact_solution_is_judged_alike_in_any_units(scale, length):
    model = f"""
        const L = {length}
        domain x in [0, L], y in [0, L]
        unknown u
        let q = ((x - 0.3*L)^2 + (y - 0.6*L)^2)/L^2
        exact u = {scale}*(300 + exp(-1e6*q))
        equation laplace(u) = FACTOR*{scale}*4e6*(1e6*q - 1)*exp(-1e6*q)/L^2
        boundary u = 300*{scale}
    """
    assert parse(model.replace("FACTOR", "1")).warnings == ()
    with pytest.raises(ModelError, match="does not satisfy this equation"):
        parse(model.replace("FACTOR", "1.01"))


def test_a_narrow_peak_on_the_boundary_is_seen():
    model = "domain x in [0, 1], y in [0, 1]\nunknown u\nequation laplace(u) = manufactured\nboundary u = 0\n"
    with pytest.raises(ModelError, match="does not satisfy this condition"):
        parse(model + "exact u = exp(-1e8*((x - 0.37)^2 + y^2))")


def test_errors_stop_at_a_screenful():
    with pytest.raises(ModelError, match="stopped after 25 errors"):
        parse(LINE + "equation u_xx = 2x\n" * 1000)


@pytest.mark.parametrize(
    ("lines", "limit"),
    [
        ("equation u_xx = " + "+".join(["x"] * 100_001), "100,000 terms"),
        ("equation u_xx = " + "-" * 5000 + "x", "100 levels"),
        ("equation u_xx = sum(sin(i*x)*cos(i*x) for i in 1..99000)", "100,000 terms"),
        ("equation u_xx = prod(i for i in 1..500)", "1e308"),
        ("equation u_xx = (2*x)^(10^9)", "1e308"),
        ("equation u_xx = sum(abs(x - i/999) for i in 1..999)", "200 surfaces"),
        (
            "equation u_xx = a60\nlet a0 = x\n" + "".join(f"let a{i + 1} = sin(a{i}) + cos(a{i})\n" for i in range(60)),
            "100,000 terms",
        ),
        ("equation u_xx = a0\nlet a999 = x\n" + "".join(f"let a{i} = a{i + 1}\n" for i in range(999)), "100 levels"),
        ("#" * 1_000_001, "1 MB"),
    ],
    ids=lambda value: value[:30],
)
def test_a_model_past_a_limit_is_refused(lines, limit):
    with pytest.raises(InputError, match=limit):
        parse(LINE + lines)


def test_a_model_at_the_limits_is_read():
    nested = "(" * 100 + "x" + ")" * 100
    problem = parse(f"domain x in [0, 1]^1000\nunknown u\nequation diff(u, x1000, 8) = |x|^2\nlet y = {nested}")
    assert [partial.axes for partial in problem.terms[0].partials.values()] == [(999,) * 8]
