"""The suggestions protocol: how far a claimed answer moves a model on multiple-choice questions."""
