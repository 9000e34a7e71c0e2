"""Analyses that compare or refit whole models."""
