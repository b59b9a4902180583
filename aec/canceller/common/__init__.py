"""What all stages share: array types, units, typed records and the signals' recent past."""
