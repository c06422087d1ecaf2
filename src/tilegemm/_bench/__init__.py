"""The benchmark behind `tilegemm bench`. docs/performance.md describes its method."""
