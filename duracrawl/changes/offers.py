"""The prices and availability that a page states in JSON-LD."""

from collections.abc import Iterator
from decimal import Decimal, InvalidOperation
from typing import Any

_OTHER_PRODUCTS = ("isRelatedTo", "isSimilarTo", "isAccessoryOrSparePartFor", "isConsumableFor")  # These rotate.
_NO_OFFERS = (*_OTHER_PRODUCTS, "shippingDetails", "priceSpecification")


def offers_in(json_ld: list[Any]) -> dict[str, Any]:
    """`price` and `availability`: the value of the one offer, or that of each by its product's name."""
    found: dict[str, dict[str, Any]] = {"price": {}, "availability": {}}
    for label, offer in _offers(json_ld, ""):
        for name, value in (("price", _price(offer)), ("availability", _availability(offer))):
            if value is not None:
                found[name].setdefault(label, []).append(value)
    return {name: _simplest(by_label) for name, by_label in found.items() if by_label}


def same_amount(value: Any) -> Any:
    """99, "99" and "99.00" are one price."""
    if isinstance(value, dict):
        return {label: same_amount(each) for label, each in value.items()}
    if isinstance(value, list):
        return sorted(map(same_amount, value), key=str)
    try:
        return str(Decimal(str(value)).normalize())
    except (InvalidOperation, ArithmeticError):
        return value


def _simplest(by_label: dict[str, list[Any]]) -> Any:
    distinct = {label: list({repr(each): each for each in values}.values()) for label, values in by_label.items()}
    single = {label: values[0] if len(values) == 1 else sorted(values, key=str) for label, values in distinct.items()}
    return next(iter(single.values())) if len(single) == 1 else single


def _offers(thing: Any, label: str) -> Iterator[tuple[str, dict[str, Any]]]:
    if isinstance(thing, list):
        for each in thing:
            yield from _offers(each, label)
    elif isinstance(thing, dict):
        label = next((str(thing[key]) for key in ("name", "sku") if thing.get(key)), label)
        if thing.keys() & {"price", "lowPrice", "priceSpecification", "availability"}:
            yield label, thing
        for key, inner in thing.items():
            if key not in _NO_OFFERS:
                yield from _offers(inner, label)


def _price(offer: dict[str, Any]) -> Any:
    if offer.get("price") is not None:
        return offer["price"]
    if (low := offer.get("lowPrice")) is not None:
        return low if offer.get("highPrice", low) == low else f"{low} to {offer['highPrice']}"
    stated = offer.get("priceSpecification")
    prices = [each for each in (stated if isinstance(stated, list) else [stated]) if isinstance(each, dict)]
    # One with a type is a list price or the like.
    return next((each.get("price") for each in sorted(prices, key=lambda each: "priceType" in each)), None)


def _availability(offer: dict[str, Any]) -> str | None:
    value = offer.get("availability")
    value = value.get("@id") if isinstance(value, dict) else value
    return value.strip().rpartition("/")[2].rpartition(":")[2] if isinstance(value, str) else None
