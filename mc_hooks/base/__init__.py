"""What every other package uses: data classes, settings, paths, time, errors and masking."""
