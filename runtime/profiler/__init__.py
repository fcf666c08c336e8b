"""Where the milliseconds go, measured on the pipeline that `run` uses."""
