"""The stages that run on a GPU: the device layer, and the kernels with their launch plans."""
