"""What users give: seed lists, config files, credentials, labels and start times."""
