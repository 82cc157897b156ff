"""One agent, for a transport of your own."""
