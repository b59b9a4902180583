"""Echo cancellation at the other end of a network, where the far end and the microphone arrive apart."""
