"""Marginal likelihoods by Laplace, adaptive quadrature and the lattice. Arrays only."""
