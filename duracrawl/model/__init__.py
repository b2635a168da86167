"""Plain values that every layer uses: settings, states, messages and errors."""
