"""Fused engines for trees, forests and boosting, which grow flat trees from integer codes."""
