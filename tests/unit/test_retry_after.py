from email.utils import formatdate

import pytest

from duracrawl.model.responses import Response

DAY, NOW = 86_400, 1_800_000_000


@pytest.mark.parametrize(
    ("value", "seconds"),
    [(str(DAY), DAY), (formatdate(NOW + 3 * DAY, usegmt=True), 3 * DAY), (str(365 * DAY), 7 * DAY)],
)
def test_retry_after_is_honoured_in_full_up_to_a_week(value, seconds):
    assert Response(status=429, headers=[(b"Retry-After", value.encode())]).retry_after(NOW) == seconds
