"""URLs: their normal form, scope and traps. Nothing here does any I/O."""
