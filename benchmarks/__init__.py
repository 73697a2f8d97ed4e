"""The measurements in docs/performance.md. `make bench` runs them."""
