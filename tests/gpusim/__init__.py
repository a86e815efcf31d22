"""Simulated NVIDIA GPU hosts."""

__version__ = "0.2.0"
