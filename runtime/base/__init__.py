"""What every room uses: errors, files, the cache, limits, threads and tables."""
