"""Moving memory between stores."""
