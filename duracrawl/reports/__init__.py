"""What users read back from the database: status, pages, failures and explanations."""
