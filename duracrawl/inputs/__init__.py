"""The files that users give: seed lists, settings, cookies and certificates."""
