import statistics
import timeit


def median_seconds(action, repeats=9):
    """After one call to warm up."""
    return statistics.median(timeit.repeat(action, number=1, repeat=repeats + 1)[1:])
