"""A hook that reads a shop's prices, and does not take its "too busy" page for a product.

./crawl start shop.example.com --hook examples/products.py:read_product
"""

from typing import Any

from duracrawl import FetchedPage, RetryPage


def read_product(page: FetchedPage) -> dict[str, Any] | None:
    if "try again later" in (page.title or "").lower():
        raise RetryPage("the shop was too busy")
    for thing in page.json_ld:
        if isinstance(thing, dict) and thing.get("@type") == "Product":
            return {
                "price": float(thing["offers"]["price"]),
                "in_stock": page.tree.css_first("button.buy:not([disabled])") is not None,
            }
    return None
