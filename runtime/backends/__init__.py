"""The engines that can run a bundle's networks."""
