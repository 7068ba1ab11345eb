"""What the audit keeps of files as they come: arrivals, places in the archive, and fingerprints."""
