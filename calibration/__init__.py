"""FP16 and INT8 graphs, fitted to real clips, and the gate that judges them."""
