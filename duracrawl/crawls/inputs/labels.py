"""Labels, such as customer=acme."""

import re
from collections.abc import Mapping, Sequence

from duracrawl.model.errors import InvalidInput
from duracrawl.model.values import as_list
from duracrawl.model.wording import printable

Labels = Mapping[str, str] | Sequence[str] | None

_MOST_LABELS = 20
_NAME = re.compile(r"[\w./-]{1,63}")
_LONGEST_VALUE = 200


def parse_labels(given: Labels) -> dict[str, str]:
    """From a mapping, or from texts written NAME=VALUE."""
    if isinstance(given, Mapping):
        pairs = [(str(name), "=", str(value)) for name, value in given.items()]
    else:
        pairs = [str(text).partition("=") for text in as_list(given or [])]
    labels: dict[str, str] = {}
    for name, equals, value in pairs:
        name, value = name.strip(), value.strip()
        if not (_NAME.fullmatch(name) and value and value == printable(value, _LONGEST_VALUE)):
            raise InvalidInput(
                f"--label takes NAME=VALUE, as in customer=acme, with a name of up to 63 letters, digits and ._/- and "
                f"a value of up to {_LONGEST_VALUE} characters; not '{printable(name + equals + value, 100)}'."
            )
        if labels.setdefault(name, value) != value:
            raise InvalidInput(f"--label {name} is given twice.")
    if len(labels) > _MOST_LABELS:
        raise InvalidInput(f"There can be at most {_MOST_LABELS} labels.")
    return labels
