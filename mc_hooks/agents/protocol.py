"""The types of an agent."""

from mc_hooks.agents import Agent

__all__ = ["Agent"]
