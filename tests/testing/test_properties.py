"""The generated code is right: on random models, and on the kinds of model that random ones seldom reach."""

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import pdedsl
from pdedsl import testing
from pdedsl.support.resources import bundled_models

MODELS = {
    "order eight": """
        domain x in [0, 2], y in [0, 1]
        unknown u
        exact u = sin(x + 2*y)
        equation laplace(laplace(laplace(laplace(u)))) + u*u_xxxxxyy = manufactured
    """,
    "a peak in a hundred dimensions": """
        domain x in [-1, 1]^100
        unknown u
        exact u = exp(-10*|x - 0.2|^2)
        equation -laplace(u) + u - u^3 = manufactured
        boundary u = exact
    """,
    "nanometres far from the origin": """
        domain x in [1e-3, 1e-3 + 1e-8]
        time t in [0, 1e-12]
        unknown T
        exact T = 293 + sin(1e8*x)*exp(-1e12*t)
        equation T_t - 1e-4*T_xx = manufactured
        initial T = exact
        boundary dn(T) = exact
    """,
    "a tail cut off by the boundary": """
        domain x in [-1, 1]^2
        unknown u
        exact u = exp(-1000*|x - 0.5|^2)
        equation laplace(u) = manufactured
        boundary u = 0
    """,
    "a curved interface with an exact solution": """
        domain x in [-1, 1]^2
        unknown u
        exact u = if(|x| < 0.5, |x|^2/10, |x|^2 - 0.225)
        equation div(if(|x| < 0.5, 10, 1)*grad(u)) = 4
        boundary u = exact
    """,
    "a moving interface": """
        domain x in [0, 1]
        time t in [0, 1]
        unknown u
        equation u_t = div(if(x < 0.3 + t/4, 1, 3)*grad(u))
        initial u = 0
        boundary u = t
    """,
    "a stepped beam": """
        domain x in [0, 6000]
        unknown w
        equation diff(if(x < 2000, 1.7e13, 4e12)*w_xx, x, 2) = 12
        boundary w = 0
        boundary w_xx = 0
    """,
    "a corner with a branch cut along the boundary": """
        domain (x, y) in polygon([0, 0], [1, 0], [1, 1], [-1, 1], [-1, -1], [0, -1])
        unknown u
        let angle = atan2(-y, -x) + pi
        exact u = (x^2 + y^2)^(1/3)*sin(2*angle/3)
        equation laplace(u) = 0
        boundary u = 0 on x = 0, y = 0
        boundary u = exact on rest
    """,
    "the corners of a hole": """
        domain (x, y) in [-2, 2]^2 - [-1, 1]^2
        unknown u
        equation laplace(u) = 1
        boundary dn(u) + u = 0
    """,
    "a periodic flow with a pinned pressure": """
        domain x in [0, 2*pi], y in [0, 2*pi]
        time t in [0, 1]
        unknown w[2], p
        exact w = [cos(x)*sin(y), -sin(x)*cos(y)]*exp(-2*t)
        exact p = -(cos(2*x) + cos(2*y))*exp(-4*t)/4
        equation diff(w, t) + dot(grad(w), w) + grad(p) = laplace(w)
        equation div(w) = 0
        periodic x, y
        initial w = exact
        constraint p = exact at (1, 1)
    """,
    "an integral at each time and parameter value": """
        domain x in [-9, 9]
        time t in [1, 2]
        parameter D in [0.2, 0.5]
        unknown p
        exact p = exp(-x^2/(4*D*t))/sqrt(4*pi*D*t)
        equation p_t = D*p_xx
        initial p = exact
        boundary p = exact
        constraint integral(p) = 1
        constraint integral(x^2*p) = 2*D*t*integral(p)
        constraint mean(p_D*cos(x)) = exact
    """,
    "an inferred constant in an integral round a hole": """
        domain (x, y) in [-1, 1]^2 - ball([0, 0], 0.5)
        unknown u
        infer k = 1
        exact u = x^2 + y^2
        exact k = 2
        equation div((k + u)*grad(u)) = manufactured
        boundary u = exact
        constraint k*integral(u) = 16/3 - pi/16
    """,
    "an oscillator": """
        time t in [0, 5]
        unknown u
        exact u = sin(t)
        equation u_tt = -u
        initial u = 0
        final u_t = exact
    """,
}


@settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    phases=[Phase.generate, Phase.shrink],
    report_multiple_bugs=False,
    suppress_health_check=list(HealthCheck),
)
@given(testing.model_texts(), st.data())
def test_every_property_holds_on_random_models(text, data):
    problem = pdedsl.parse(text)
    field, network = data.draw(testing.smooth_fields(problem)), data.draw(testing.networks())
    for subject in testing.subjects_of(problem):
        points = data.draw(testing.points_on(subject))
        assert testing.check_fields(subject, points, field)
        assert testing.check_network(subject, points, network)
        assert testing.check_jacobian(subject, points, network)
        if problem.exact:
            assert testing.check_exact(subject, points)
            testing.check_perturbed(subject, points, field)


@pytest.mark.parametrize("name", MODELS)
def test_every_property_holds_and_is_judged_on(name):
    outcomes = list(testing.verify(pdedsl.parse(MODELS[name]), examples=8))
    assert {outcome.status for outcome in outcomes} == {"ok"}, [each for each in outcomes if each.status != "ok"]


@pytest.mark.parametrize("name", bundled_models())
def test_a_bundled_model_is_verified(name):
    testing.assert_verified(pdedsl.load(name), examples=2)
