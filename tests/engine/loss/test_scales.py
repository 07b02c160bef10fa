"""Non-dimensionalisation: the fields' levels and sizes, and the weights of the residual rows."""

import pytest
import torch

# One problem in any units of length (L), time (S) and temperature (K, with its zero at Z), its equation times F.
COOLING = """
const L = 1
const S = 1
const K = 1
const Z = 0
const F = 1
domain x in [0, L]
time t in [0, S]
unknown u
equation F*S*u_t = F*(L^2*u_xx - (u - Z)^3/K^2 + 3*K*x/L)
initial u = Z + K*sin(pi*x/L)
boundary u = Z on x = 0
boundary L*dn(u) + 2*(u - Z) = K*t/S on x = L
"""
SLAB = "domain x in [0, 0.1]\nunknown T\n"


def weighted_residuals(posed, L=1, S=1, K=1, Z=0, F=1):
    case = posed(COOLING, L=L, S=S, K=K, Z=Z, F=F)
    return [each.residual for each in case.under(case.trial(f"{Z} + {K}*cos(2*x/{L} + t/{S})"))]


@pytest.mark.parametrize("units", [{"L": 1e-6, "S": 3600}, {"K": 1e5, "F": 1e-9}, {"Z": 293.15}], ids=str)
def test_a_change_of_units_changes_no_weighted_residual(posed, units):
    expected = weighted_residuals(posed)
    assert all(residual.abs().max() > 0.1 for residual in expected)
    torch.testing.assert_close(weighted_residuals(posed, **units), expected, rtol=1e-6, atol=1e-9)


def test_a_warm_slab_is_measured_from_room_temperature(posed):
    scales = posed(SLAB + "equation -2*T_xx = 8000\nboundary T = 293").scales
    assert scales.offset.item() == pytest.approx(293)
    rise = 8000 / 2 * 0.1**2 / 8
    assert rise < scales.size.item() < 4 * rise


def test_the_level_of_a_radiating_wall_is_the_root_of_its_condition(posed):
    scales = posed(SLAB + "equation -T_xx = 1\nboundary dn(T) + 5.67e-8*(T^4 - 293^4) = 0").scales
    assert scales.offset.item() == pytest.approx(293, rel=1e-6)


def test_a_field_without_data_takes_its_size_from_the_one_that_drives_it(posed):
    text = "domain x in [-1, 1]\nunknown u, v\nequation u_xx = 1\nequation v_xx = 1e7*u\nboundary u = 0\nboundary v = 0"
    u, v = posed(text).scales.size.tolist()
    assert 0.5e7 < v / u < 2e7


def test_a_row_is_weighted_by_its_own_coefficient(posed):
    case = posed("domain x in [-1, 1]\nunknown u\nequation exp(2*x)*u_xx = 1\nboundary u = 0")
    inside = case.at_guess[0]
    torch.testing.assert_close(inside.row_weights, (-2 * inside.draw.points).exp() / case.scales.size)
