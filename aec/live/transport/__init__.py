"""Moving sound between threads and between clocks."""
