"""What a fix would cost: retraining under an MMD penalty, other mitigations, and the model to take away."""
