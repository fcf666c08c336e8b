"""TensorRT engines: building them, and keeping them."""
