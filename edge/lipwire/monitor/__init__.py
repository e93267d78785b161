"""A web page on loopback that shows what a running daemon hears and sees."""
