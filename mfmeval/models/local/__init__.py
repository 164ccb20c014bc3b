"""What the `hf`, `vllm` and Ray adapters are made of."""
