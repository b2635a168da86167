"""When a message is sent."""

from duracrawl.model.errors import InvalidInput
from duracrawl.model.values import comma_separated

OCCASIONS = ("completed", "failed", "changed")


def parse_occasions(value: object, option: str) -> list[str]:
    occasions = [name.strip() for name in comma_separated(value)]
    if not occasions or set(occasions) - set(OCCASIONS):
        raise InvalidInput(f"{option} takes some of {','.join(OCCASIONS)}.")
    return occasions
