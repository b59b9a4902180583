"""What every stage starts from: the framing, the signals' recent past, and the delayed far end."""
