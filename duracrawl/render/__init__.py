"""An extra step for pages that need Chromium. It begins in `step`; only `finding` works without Playwright."""
