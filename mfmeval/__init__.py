"""Evaluate multimodal models on embodied and physical reasoning."""
