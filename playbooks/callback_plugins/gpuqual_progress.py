"""A collection's callback does not load itself, but one beside a playbook does."""

from ansible_collections.gpuqual.cluster.plugins.callback.progress import CallbackModule

__all__ = ["CallbackModule"]
