"""The sample-by-sample filters of the two papers, and the gain rules that they share with the canceller."""
