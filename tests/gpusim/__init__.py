"""Simulated NVIDIA GPU hosts."""

__version__ = "0.3.0"
