"""Reading the values of options, whether they come as text, JSON or TOML. Each error names its option."""

import re

from duracrawl.model.errors import InvalidInput


def compile_pattern(pattern: object, option: str) -> re.Pattern[str]:
    if not isinstance(pattern, str):
        raise InvalidInput(f"{option} takes a regular expression as text, not {pattern!r}.")
    try:
        return re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise InvalidInput(f"{option} '{pattern}' is not a valid regular expression: {error}.") from error


def parse_statuses(value: object, option: str, least: int = 300) -> tuple[int, ...]:
    return tuple(dict.fromkeys(parse_whole_number(item, option, least, 599) for item in comma_separated(value)))


def parse_whole_number(value: object, option: str, least: int, most: int = 10**12) -> int:
    if re.fullmatch(r"[+-]?[0-9]{1,18}", str(value).strip()) and least <= int(str(value)) <= most:
        return int(str(value))
    is_huge = re.fullmatch(r"[0-9]{13,}", str(value).strip())
    bounds = f"of at least {least}" if most == 10**12 and not is_huge else f"from {least} to {most:,}"
    raise InvalidInput(f"{option} takes a whole number {bounds}, not {value!r}.")


def parse_switch(value: object, option: str) -> bool:
    if not isinstance(value, bool):
        raise InvalidInput(f"{option} is true or false, not {value!r}.")
    return value


def parse_text(value: object, option: str) -> str:
    if not isinstance(value, str):
        raise InvalidInput(f"{option} takes text in quotes.")  # It may be a secret, so it is not shown.
    return value


def as_list(value: object) -> list[object]:
    return list(value) if isinstance(value, list | tuple) else [value]


def comma_separated(value: object) -> list[str]:
    return [part for item in as_list(value) for part in str(item).split(",") if part.strip()]
