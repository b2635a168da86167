"""The work on one batch. It needs the segment store, and neither the database nor Temporal."""
