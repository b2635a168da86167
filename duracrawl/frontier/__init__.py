"""The URLs that a crawl has seen: their states, their order, and the rules that let them in."""
