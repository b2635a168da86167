"""One page now: the steps of a crawl, with no workflow and no frontier."""
