"""Reading HTML: its encoding, selectors and forms. No I/O."""
