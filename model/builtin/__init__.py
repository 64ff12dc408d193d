"""What only the built-in store promises. No other store is judged by anything here."""
