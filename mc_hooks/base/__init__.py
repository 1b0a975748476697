"""What every part stands on: the nouns, settings, paths, time, errors and masking."""
