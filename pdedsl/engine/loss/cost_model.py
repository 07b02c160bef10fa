"""What a network's passes and linear algebra cost, in the units of a `Budget`. The rates were fitted to timings."""

from pdedsl.engine.ansatz.network import Network
from pdedsl.engine.runtime.hardware import hardware_of
from pdedsl.engine.terms import Term


def pass_cost(term: Term, points: int, network: Network, replayed: bool = True) -> float:
    """One forward pass over the points."""
    channels, sites, hardware = term.expression.channels, points * term.site_count, hardware_of(network.scale)
    units = sum(shape[0] for shape in network.blocks.shapes.values())
    layers, chunks = len(network.blocks.shapes), 1 + sites // network.chunk_length(term.expression)
    weights = min(network.size, units * (network.width + 4)) if network.is_diagonal(term.expression) else network.size
    products = 2 * (len(channels) * weights + 4 * (network.size - weights)) / hardware.matrix_speed
    pointwise = (70 * len(channels) + 400 + 80 * channels.product_count) * units / hardware.pointwise_speed
    calls = chunks * (20 + layers * (12 + 3 * channels.product_count))
    return sites * (products + pointwise) + calls * (hardware.replay_delay if replayed else hardware.call_delay)


def jacobian_cost(term: Term, points: int, network: Network, size: int) -> float:
    """The Jacobian's rows at the points, and their share of the Gram matrix of `size` weights."""
    components = term.expression.components
    return (1 + 2 * components) * pass_cost(term, points, network) + gram_cost(points * components, size, network)


def gram_cost(rows: int, size: int, network: Network) -> float:
    hardware = hardware_of(network.scale)
    return rows * size * (size / hardware.matrix_speed + 500 / hardware.pointwise_speed)


def factorisation_cost(size: int, network: Network) -> float:
    hardware = hardware_of(network.scale)
    return size**2 * (size / 2 / hardware.matrix_speed + 200 / hardware.pointwise_speed) + size * hardware.column_delay


def preconditioning_cost(rows: int, network: Network) -> float:
    """CholeskyQR2's first factor, and the Gram matrices of the Jacobian and the metric in its coordinates."""
    size = network.size
    return 2.3 * gram_cost(rows + size, size, network) + 4 * factorisation_cost(size, network)


def correction_cost(rows: int, network: Network) -> float:
    """A product with the Jacobian and a solve with its factor."""
    hardware, size = hardware_of(network.scale), network.size
    delays = 30 * hardware.call_delay + size * hardware.column_delay / 3
    return 20 * (rows + 3 * size) * size / hardware.pointwise_speed + delays
