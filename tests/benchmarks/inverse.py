"""Inverse problems with a known truth: `python tests/benchmarks/inverse.py [patches | network] [NAME ...]`."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.integrate import solve_ivp

import pdedsl


def integrated(rates, start, times, method="DOP853"):
    return solve_ivp(lambda t, y: rates(t, *y), (0, times[-1]), start, method, times, rtol=1e-12, atol=1e-14).y


def solved_at(model, *columns, tol):
    return np.asarray(pdedsl.solve(pdedsl.parse(model), tol=tol, network="patches")(np.column_stack(columns)))


def inferring(**constants):
    return "".join(f"infer {name} = {guess}\nexact {name} = {true}\n" for name, (guess, true) in constants.items())


def epidemic(random):
    t = np.arange(1.0, 161)
    _, ill = integrated(lambda t, s, i: [-0.3e-6 * s * i, 0.3e-6 * s * i - 0.1 * i], [1e6 - 10, 10], t)
    model = "time t in [0, 200]\nunknown S, I\ninitial S = 1e6 - 10\ninitial I = 10\n"
    model += inferring(b=(0.15, 0.3), g=(0.2, 0.1)) + "equation S_t = -b*S*I/1e6\nequation I_t = b*S*I/1e6 - g*I\n"
    return model, {"t": t, "I": random.normal(ill, 3000)}


def oscillator(random):
    t = np.linspace(0.3, 120, 300)
    u, _ = integrated(lambda t, u, v: [v, np.cos(1.3 * t) - 0.05 * v - 4 * u], [1, 0], t)
    model = "time t in [0, 120]\nunknown u\ninitial u = 1\ninitial u_t = 0\n"
    model += inferring(k=(16, 4), c=(0.1, 0.05), F=(0.5, 1)) + "equation u_tt + c*u_t + k*u = F*cos(1.3*t)\n"
    return model, {"t": t, "u": random.normal(u, 0.02)}


def predators(random):
    t = np.sort(random.uniform(0, 100, 200))
    u, v = integrated(lambda t, u, v: [1.1 * u - 0.4 * u * v, 0.1 * u * v - 0.4 * v], [10, 3], t)
    model = "time t in [0, 100]\nunknown u, v\ninitial u = 10\ninitial v = 3\n"
    model += inferring(a=(2.2, 1.1), b=(0.2, 0.4), c=(0.2, 0.1), d=(0.2, 0.4))
    model += "equation u_t = a*u - b*u*v\nequation v_t = c*u*v - d*v\n"
    return model, {"t": t, "u": random.normal(u, 0.3), "v": random.normal(v, 0.05)}


def robertson(random):
    def rates(t, a, b, c):
        return [1e4 * b * c - 0.04 * a, 0.04 * a - 1e4 * b * c - 3e7 * b**2, 3e7 * b**2]

    a, b, _ = integrated(rates, [1, 0, 0], t := np.logspace(-4, 4, 40), "LSODA")
    model = "time t in [0, 1e4]\nunknown a, b, c\ninitial a = 1\ninitial b = 0\ninitial c = 0\n"
    model += inferring(k1=(0.1, 0.04), k2=(1e6, 3e7), k3=(1e3, 1e4))
    model += "equation a_t = k3*b*c - k1*a\nequation b_t = k1*a - k3*b*c - k2*b^2\nequation c_t = k2*b^2\n"
    return model, {"t": t, "a": random.normal(a, 0.005), "b": random.normal(b, 3e-7)}


def lorenz(random):
    t = np.linspace(0.05, 10, 200)
    u, *_ = integrated(lambda t, u, v, w: [10 * (v - u), u * (28 - w) - v, u * v - 8 / 3 * w], [-8, 7, 27], t)
    model = "time t in [0, 10]\nunknown u, v, w\ninitial u = -8\ninitial v = 7\ninitial w = 27\n"
    model += inferring(s=(5, 10), r=(15, 28), b=(1, 8 / 3))
    model += "equation u_t = s*(v - u)\nequation v_t = u*(r - w) - v\nequation w_t = u*v - b*w\n"
    return model, {"t": t, "u": random.normal(u, 0.3)}


def source(random):
    x, t = random.choice([0.2, 0.5, 0.8], 150), random.uniform(0, 5, 150)
    model = "domain x in [0, 1]\ntime t in [0, 5]\nunknown u\nboundary u = 0\ninitial u = 0\n"
    model += "equation u_t = k*u_xx + q*exp(-((x - x0)/0.03)^2)*if(t < 2, 1, 0)\n"
    u = solved_at("const k = 0.05\nconst q = 20\nconst x0 = 0.63\n" + model, x, t, tol=1e-5)
    return inferring(k=(0.2, 0.05), q=(1, 20), x0=(0.5, 0.63)) + model, {"x": x, "t": t, "u": random.normal(u, 0.01)}


def bump(random):
    (x, y), a = random.random((2, 300)), "1 + exp(-20*((x - 0.6)^2 + (y - 0.4)^2))"
    model = "domain x in [0, 1], y in [0, 1]\nunknown u\nequation -div(a*grad(u)) = 0\n"
    model += "boundary u = x on x = 0, x = 1\nboundary dn(u) = 0 on y = 0, y = 1\n"
    u = solved_at(f"let a = {a}\n" + model, x, y, tol=1e-7)
    return model + f"unknown a\nexact a = {a}\nboundary a = exact\n", {"x": x, "y": y, "u": random.normal(u, 1e-3)}


CASES = {case.__name__: case for case in (epidemic, oscillator, predators, robertson, lorenz, source, bump)}


def main(kind="patches", *names):
    way = {"network": "patches"} if kind == "patches" else {"sampler": "das-r"}
    for name in names or CASES:
        model, columns = CASES[name](np.random.default_rng(0))
        with tempfile.TemporaryDirectory() as folder:
            table = Path(folder, "rows.csv")
            np.savetxt(
                table, np.column_stack([*columns.values()]), delimiter=",", header=",".join(columns), comments=""
            )
            problem = pdedsl.parse(model + f'data "{table.as_posix()}"\n')
        before = time.process_time()
        solution = pdedsl.solve(problem, allow_failed=True, **way)
        seconds, worst = time.process_time() - before, max(each.relative_l2 for each in solution.errors.values())
        print(f"{name}: {solution.status}, error {worst:.1e}, estimate {solution.estimated_error:.1e}, {seconds:.0f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
