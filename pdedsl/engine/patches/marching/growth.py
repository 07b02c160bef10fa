"""How fast the equations let a small change grow, with their derivatives in space left out.

An implicit window damps a mode that grows by far more than it can follow. A seed that is too small to show in the
error would then never come up, so the rate limits the length.
"""

import numpy as np

from pdedsl.engine.patches.rows.groups import Kind
from pdedsl.engine.patches.rows.linearisation import Linearisation

_SHARE = 0.2  # of the domain, on which the rate must hold; a thin front is unstable at each point, and not as a whole


def growth_rate(at: Linearisation) -> float:
    collocation, time = at.collocation, at.collocation.system.space
    orders, terms = np.array(collocation.mesh.rays.structure.orders)[:, time], dict[int, np.ndarray]()
    for group, (slopes, *_) in zip(collocation.groups, at.slopes, strict=True):
        if group.kind == Kind.EQUATION:
            partials, means = group.partials.cpu().numpy(), (group.shares[:, None] @ slopes.flatten(2)).cpu().numpy()
            by_order = partials.sum(1, keepdims=True) == np.arange(orders.max() + 1)
            by_order &= partials.sum(1, keepdims=True) == partials[:, [time]]
            shape = len(collocation.mesh), *slopes.shape[2:4], by_order.shape[1]
            own = terms.setdefault(id(group.term), np.zeros(shape))
            own[group.sides[0].cells.cpu().numpy()] = means.reshape(-1, *slopes.shape[2:]) @ by_order
    pencil = np.concatenate(list(terms.values()), 1)
    fields, lower = (np.arange(orders.max()) < orders[:, None]).nonzero()
    if not len(fields) or not np.isfinite(pencil).all():
        return 0.0
    is_last = lower + 1 == orders[fields]
    leading = pencil[:, :, fields[is_last], lower[is_last] + 1]
    norms = np.linalg.norm(leading, axis=2, keepdims=True)
    norms[norms == 0] = np.inf
    companion = np.tile(np.eye(len(fields), k=1), (len(pencil), 1, 1))
    companion[:, is_last] = -np.linalg.pinv(leading / norms) @ (pencil[:, :, fields, lower] / norms)
    rates = (collocation.system.arrow * np.linalg.eigvals(companion).real).max(1)
    return float(np.quantile(rates, 1 - _SHARE, weights=collocation.volumes.cpu().numpy(), method="inverted_cdf"))
