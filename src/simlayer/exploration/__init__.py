"""Collecting episodes with no agent."""
