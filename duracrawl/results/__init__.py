"""Reading what is stored: status, records, explanations, events, diffs and exports."""
