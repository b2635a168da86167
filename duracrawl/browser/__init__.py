"""Rendering with Chromium. Only `finding` can be imported without Playwright."""
