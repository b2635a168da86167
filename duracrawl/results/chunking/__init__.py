"""Cutting a page's text into chunks for an index: at headings, then between blocks, and only then inside one."""
