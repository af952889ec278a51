"""How large a deviation has held for each of several durations."""

from collections.abc import Iterator

from skstgcl import _constants as constants
from skstgcl._arrays import Array, namespace
from skstgcl._validation.clock import Clock

_LIMITS = (4, 9)


def durations_for(clock: Clock) -> list[int]:
    """In rows: 1, 2, 4 and so on, up to about an hour."""
    n_doublings = max(clock.rows_in_minutes(1.5 * constants.LONG_MINUTES), 1).bit_length() + 1
    return [2**n for n in range(min(max(n_doublings, _LIMITS[0]), _LIMITS[1]))]


def with_past(values: Array, past: Array | None, longest: int) -> Array:
    """Put before the rows those that the longest duration looks back on. At first they are 0."""
    xp = namespace(values)
    if past is None:
        past = xp.zeros((longest - 1, *values.shape[1:]), dtype=values.dtype, device=values.device)
    return xp.concat([past, values])


def quarter_means(rows: Array, longest: int) -> Iterator[tuple[int, Array]]:
    """For each duration from 4 rows on: a quarter of it, and the trailing means over so many."""
    quarter = 1
    while 4 * quarter <= longest:
        yield quarter, rows
        if 8 * quarter <= longest:
            rows = rows[quarter:] + rows[:-quarter]
            rows *= 0.5
        quarter *= 2


def held(rows: Array, longest: int) -> Iterator[Array]:
    """For each duration, the least of the means of its four quarters, up to each new row.

    A spike does not hold, however high, and a fault that flaps does. ``rows`` is ``with_past``.
    """
    xp, n_new = namespace(rows), len(rows) - longest + 1
    yield rows[-n_new:]
    yield xp.minimum(rows[-n_new:], rows[-n_new - 1 : -1])
    most = constants.RETURN * rows[-n_new:]  # what has held for long counts only while it goes on
    for quarter, means in quarter_means(rows, longest):
        means = means[-n_new - 3 * quarter :]
        halves = xp.minimum(means[quarter:], means[:-quarter])
        least = xp.minimum(halves[2 * quarter :], halves[:n_new])
        yield least if quarter == 1 else least * (halves[:n_new] <= most)


def climb(rows: Array, longest: int) -> Array:
    """The rise for each row that every quarter of the longest duration kept up. A step has none."""
    xp, n_new = namespace(rows), len(rows) - longest + 1
    *_, (quarter, means) = quarter_means(rows, longest)
    rises = means[quarter:] - means[:-quarter]
    first, second, third = rises[:n_new], rises[quarter:-quarter], rises[-n_new:]
    least = xp.minimum(xp.minimum(first, second), third)
    # Noise beside a step may rise too, but by far less than the step.
    is_even = 8 * least > first + second + third
    return least * is_even / quarter
