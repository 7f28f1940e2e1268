"""What differs between Linux, macOS and Windows. Only these modules and `process` know which one they run on."""
