"""VirtualHome: its homes, its verbs, and the release that Embodied Agent Interface made."""
