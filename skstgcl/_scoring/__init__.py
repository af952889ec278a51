"""From residuals to evidence, a score and a threshold."""
