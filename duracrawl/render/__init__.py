"""An extra step for pages that need Chromium. It begins in `step`; only `find_browser` works without Playwright."""
