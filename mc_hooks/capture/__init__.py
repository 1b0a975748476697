"""From transcripts to observations and windows. No model is needed, so no outage loses anything."""
