"""What each expression and statement means."""
