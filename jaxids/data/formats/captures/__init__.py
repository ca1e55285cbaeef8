"""Packet captures: their packets, and the flows that nfstream meters from them."""
