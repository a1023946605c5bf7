"""Races against the tools that a user would pick instead."""
