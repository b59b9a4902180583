"""Playing the cleaned sound without a howl."""
