"""Makes matched pairs of clips with MuJoCo: one correct, one with an injected fault."""
