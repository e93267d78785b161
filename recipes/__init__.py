"""How every bundled file is remade from public data. Run each module with `python -m`."""
