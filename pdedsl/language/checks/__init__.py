"""What can be found out about a problem without solving it."""
