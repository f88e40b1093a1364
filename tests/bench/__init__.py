"""The benchmark: `tools/dev bench`. docs/performance.md describes the method."""
