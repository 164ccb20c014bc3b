"""What the `hf` and `vllm` adapters are made of."""
